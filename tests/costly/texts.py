"""Texts that are costly to compile. Each may use the input `n`, an `i64` that is 3."""

import tyval as tv
from tyval._base.limits import most_tokens
from tyval._language.syntax.tokens import count_tokens

ROOM = tv.Limits.untrusted().source_bytes
TOKENS = most_tokens(tv.Limits.untrusted())


def filled(head, piece, tail="", joiner=""):
    """As many pieces as the limits on the text allow. A piece has {i} for its number, and {j} for the one before."""

    def text(count):
        pieces = [piece.replace("{i}", str(i + 1)).replace("{j}", str(i)) for i in range(count)]
        return head + joiner.join(pieces) + tail.replace("{i}", str(count))

    each = count_tokens(text(2)) - count_tokens(text(1))
    longest = len((piece + joiner).replace("{i}", "9999").replace("{j}", "9999").encode())
    by_bytes = (ROOM - len((head + tail).encode()) - 16) // longest
    return text(min(by_bytes, (TOKENS - 16 - count_tokens(text(1))) // each) if each else by_bytes)


def steps(head, piece, count, tail):
    made = "".join(piece.replace("{i}", str(i)).replace("{j}", str(i - 1)) for i in range(1, count + 1))
    return head + made + tail.replace("{i}", str(count))


def nested(before, middle, after, depth):
    return before * depth + middle + after * depth


WIDE = steps("t0:=(n,n)\n", "t{i}:=(t{j},t{j})\n", 9, "")
"""Binds `t9`, a tuple with a thousand fields."""
WIDE_SUM = steps("type S0=A0(i64)|B0(i64)\n", "type S{i}=A{i}(S{j})|B{i}(S{j})\n", 9, "")
LONG_FUNCTION = "fn f(x:i64)->i64=" + "^".join(f"x*{i}" for i in range(900)) + "\n"
TABLE = "[" + ",".join("1" * 3000) + "]"
LONG_TEXT = steps("s0:='a1'\n", "s{i}:=s{j}+s{j}\n", 13, "")
SHAPES = "fn f[A,B,C,D,E,F](t:i64[A,B,C,D,E,F])->i64="
CUBE = "reshape(arange(n),(1,1,1,1,1,-1))"

TEXTS = {
    "many conditions on one long chain": filled("a0:=n\n", "a{i}:=a{j}^n\n", " or ".join(f"len(str(a{{i}}+{k}))>9" for k in range(60))),
    "many conditions on one long loop": filled("w:=sum(i", "^n", " for i in range(n))\n" + " or ".join(f"w+w*{k}==w*w" for k in range(60))),
    # Nesting
    **{
        f"nested {name} {depth}": nested(before, "n", after, depth)
        for name, before, after in [
            ("brackets", "(", ")"), ("tensors", "[", "]"), ("tuples", "(", ",)"), ("minus", "-", ""), ("not", "~", ""),
            ("blocks", "{a:=", ";a}"), ("powers", "1**", ""), ("calls", "abs(", ")"), ("else", "1 if n<0 else ", ""),
            ("matches", "match n{0=>1,_=>", "}"), ("indices", "[1][", "]"), ("loops", "iterate(9,1,lambda s:", ")"),
            ("maps", "sum(tabulate(9,lambda i:", "))"), ("weak folds", "fold([n],0,lambda s,x:s+1.5*", ")"),
            ("where", "where(arange(n)>1,1,sum(", "))"), ("softmax", "softmax([1.0]*", ")"), ("var", "var([1]*", ")"),
        ]
        for depth in (15, 24, 48, TOKENS // count_tokens(before + after) - 1)
    },
    "nested types": "n as " + nested("(", "i64", ",)", 5000),
    "nested dimensions": "input t:i64[" + nested("(", "N", ")", 5000) + "];t",
    "nested patterns": "match n{" + nested("(", "_", ",)", 5000) + "=>1}",
    "nested targets": nested("(", "a", ",)", 5000) + ":=n;a",
    "nested templates": '"' + "{n" * 5000 + '"',
    "too long": "n" + "+n" * 10**7,
    # Chains
    **{
        f"chain of {piece}": filled(head, piece)
        for head, pieces in [
            ("n", ["+n", "^1", "//n", "<n", "<<n", " as i8", " in(1,2)", "-n**2"]),
            ("1", ["+1", "*9", "/3"]),
            ("(n>0)", [" or n>0", "&(n>1)", " and None"]),
            ("h:=n as f8e4m3fn;h", ["*h", "/3", "**2"]),
            ("h:=n as bf16;h", ["*h", "/h"]),
            ("h:=n as u4;h", ["%h"]),
            ("h:=n as i128-2;h", ["+h**127"]),
            ("h:=1j*n;h", ["/h"]),
            ("h:=n if n>0 else None;h", ["%h", "^h"]),
            ("t:=arange(n);t", ["+t", "[:]", "[t]", "+t@t", "+sum(t)", "-t[0]", "+var(t)", "+softmax(t)", "+[n]"]),
            ("t:=[[1.0*n]];t", ["@t", "[0][None]"]),
            ("t:=[n,None];t", ["+t", "+max(t)", "%t"]),
            ("s:=n as str;s", ["+s", "[:]", "[0]", '+"{n}"']),
            ("j:=n as json;j", [".a", "[0]", "+j"]),
            ("n", [" as str as c64 as json as vec_f16 as bytes as i32", " as f16 as u4"]),
        ]
        for piece in pieces
    },
    "many cases": filled("", "{i} if n=={i} else ", "0"),
    "many short cases on a tensor": filled("t:=arange(n);c:=t>9\n", "t if c else ", "t"),
    "many text cases": filled("", "'{i}' if n<0 else ", "''"),
    "many cases that may be None": filled("c:=n>5 if n>0 else None\n", "n if c else ", "n"),
    "cases in cases": "t:=arange(n);c:=t>9\n" + nested("t if c else " * 31 + "-(", "t" + "+t" * 4000, ")", 16),
    "cases in conditions": "t:=arange(n);c:=t>9\n" + nested("c if c else " * 39 + "c if (", "c" + "^c" * 4000, ") else c", 24),
    "cases of ever new types": "t:=arange(n);c:=t>9\n" + nested(
        "".join(f"t as decimal(38,{36 - i}) if c else " for i in range(36)) + "(", "t" + "+t" * 2000, ") as i64", 24
    ),
    "many bindings": filled("a0:=n\n", "a{i}:=a{j}^1\n", "a{i}"),
    "many outputs": filled("", "output a{i}:=n+{i}\n"),
    "many inputs": filled("", "input a{i}:i8=1\n", "n"),
    "many costly defaults": filled("fn f(k:i64)->i64=iterate(10**6,k,lambda s:s^1)\n", "input a{i}:i64=f({i})\n", "n"),
    "many large defaults": filled("", "input a{i}:i64[?]=arange(4000000)\n", "n"),
    "many functions": filled("fn f0(x:i64)->i64=x\n", "fn f{i}(x:i64)->i64=f{j}(x)\n", "f{i}(n)"),
    "many formats": filled("(", "n as float_e3m{i}_b1_fn,".replace("m{i}", "m2"), ")"),
    "many constructors": filled("type S=", "A{i}", "\nA1==A2", "|"),
    "many arms": filled("match n{", "{i}=>n,", "_=>0}"),
    "many text arms": filled("match n as str{", "'{i}'=>n,", "_=>0}"),
    "many fields": filled("(", "n,", ")"),
    "many elements": filled("[", "n,", "]"),
    "many rows": filled("[", "[n],", "]"),
    "many candidates": filled("n in(", "{i},", ")"),
    "many typed candidates": filled("n in(", "n,", ")"),
    "many arguments": filled("max(", "n,", "n)"),
    "many placeholders": filled('"', "{n}", '"'),
    "many parameters": filled("fn f(", "a{i}:i8,", "z:i8)->i8=z\nn"),
    "many joined": filled("t:=arange(n);concat((", "t,", "))"),
    "many unknown neighbours": filled("", "a" * 60 + "{i}:=1\n", "a" * 60),
    "long unknown name": "a" * 64000 + ":=1\n" + "a" * 32000 + "b" * 32000,
    "unclosed": filled("'", "\\\\"),
    "sums of growing chains": filled("t0:=arange(n)\n", "t{i}:=t{j}+sum(t{j})%2\n", "t{i}"),
    "outputs of growing chains": filled("t0:=arange(n)\n", "output t{i}:=t{j}[1:2]+t{j}\n"),
    "branches over a long chain": filled("t:=arange(n)" + "^1" * 3000 + "\n0", "+(sum(t) if n>{i} else 0)"),
    # Literals
    "huge integer": "9" * (ROOM - 1),
    "huge hexadecimal": "0x" + "f" * (ROOM - 3),
    "huge fraction": "0." + "9" * (ROOM - 3),
    "huge exponent": "1e" + "9" * (ROOM - 3),
    "many huge integers": filled("0", "+" + "9" * 1200 + "%7"),
    "many long texts": filled("n as str in(", "'" + "x" * 12 + "{i}',", ")"),
    "long escapes": filled("'", "\\x41", "'"),
    "long format": filled("format(n as date,'", "%Y", "')"),
    "long JSON": filled("j:='[", "[],", "1]' as json;(j,j==j)"),
    "long pattern": filled("matches(n as str,'", "a|", "')"),
    "long pattern of classes": filled("matches(n as str,r'", "(?i:[\\W])", "')"),
    "long enum": filled("n as str as enum(", "'level {i}',", "'3')"),
    "long names in types": filled("type T={" + "a" * 8000 + ":i8}\n", "input a{i}:(T,i8)[{i}]=None\n", "n"),
    "long names in new types": filled("r:={'" + "a" * 8000 + "':n,'b':''}\n", "a{i}:=broadcast_to(r,({i},))\n", "n"),
    "long names in values": filled("type T=enum('" + "a" * 8000 + "')\n(", "None as T,", ")"),
    "long names in uses": filled("type S=" + "A" * 8000 + "|B\nfn f(s:S)->i64=1\n(", "match B{B=>n,_=>1},", ")"),
    "long names in functions": filled("type T=enum('" + "a" * 8000 + "')\n", "extern a{i}:T\n", "n"),
    "long names past the limit": "type T=enum('" + "a" * 90000 + "')\n(" + "None as T," * 3000 + ")",
    "long names as keys": "r:={'" + "a" * 90000 + "':n,'b':''}\n(" + "r," * 7000 + ")",
    "uses of a long text": filled("s:='" + "x" * 90000 + "';(", "s,", ")"),
    "conversions of a long text": filled("s:='" + "1" * 90000 + "';0", "+(s as decimal(9,2))"),
    "tower": "9**9**9**9",
    "huge shift": "1<<10**12",
    "huge negative power": "10**-10**12",
    "huge rounding": "(round(5,-10**12),round(1.5,10**12),round(n,-10**12))",
    "large powers": filled("0", "+3**2500%7"),
    "large divisions": filled("a:=3**2500;b:=7**700;0", "+a//b%2"),
    "squared literals": steps("a0:=3\n", "a{i}:=a{j}*a{j}\n", 60, "a{i}"),
    "table arithmetic": filled(f"t:={TABLE};t", "+t"),
    "table powers": filled(f"t:={TABLE}*3;0", "+(t**2000%5)[0]"),
    "table uses": filled(f"t:={TABLE};0", "+t[n]"),
    "table outer products": f"t:={TABLE};t[:,None,None]*t[:,None]*t",
    "doubled tables": steps("t0:=[1,2]\n", "t{i}:=[t{j},t{j}]\n", 30, "t{i}"),
    "doubled constant text": steps("s0:='ab'\n", "s{i}:=s{j}+s{j}\n", 60, "s{i}"),
    "many long constants": filled(LONG_TEXT + "(", "s13+'{i}',", ")"),
    "searches of long constants": filled(LONG_TEXT + "0", "+len(replace(s13,'a','{i}'))"),
    "parses of a long constant": filled("s:='[" + "[]," * 2000 + "1]';0", "+len(s as json)"),
    "comparisons of a long constant": filled("j:='[" + "[]," * 2000 + "1]' as json;0", "+(j==j)"),
    # Inlining
    "doubling calls": steps("fn f0(x:i64)->i64=x^1\n", "fn f{i}(x:i64)->i64=f{j}(f{j}(x))\n", 80, "f{i}(n)"),
    "doubling constant calls": steps("fn f0(x:i64)->i64=x^1\n", "fn f{i}(x:i64)->i64=f{j}(f{j}(x))\n", 80, "f{i}(1)"),
    "doubling empty calls": steps("fn f0()->i64=1\n", "fn f{i}()->i64=f{j}()|f{j}()\n", 80, "f{i}()"),
    "doubling tensor calls": steps(
        "fn f0(x:i64)->i64=x^1\n", "fn f{i}(x:i64)->i64=max(f{j}([x]))^min(f{j}([x,1]))\n", 80, "f{i}(n)"
    ),
    "doubling generic calls": steps(
        "fn f0[N](t:i64[N])->i64=N\n", "fn f{i}[N](t:i64[N])->i64=f{j}(t[1:])+f{j}(concat((t,t)))\n", 60, "f{i}([n])"
    ),
    "many sites": filled(LONG_FUNCTION + "0", "^f(n+{i})"),
    "many constant sites": filled(LONG_FUNCTION + "0", "^f({i})"),
    "many mapped sites": filled(LONG_FUNCTION + "t:=arange(n);0", "^max(f(t+{i}))"),
    "many sites of a table": filled(f"fn f(x:i64)->i64={TABLE}[x]\n0", "+f(n)"),
    "many sites of wide tuples": filled("fn f(n:i64)->i64={" + WIDE + "(t9 if n>0 else None)" + "[0]" * 10 + "}\n0", "+f(n)"),
    "many loops": filled("0", "+iterate(n,{i},lambda s:s^n)"),
    "many loops over a long function": filled(LONG_FUNCTION + "0", "^iterate(1,{i},f)"),
    # Types and patterns
    "doubling tuples": steps("t0:=(n,n)\n", "t{i}:=(t{j},t{j})\n", 60, "t{i}"),
    "doubling weak tuples": steps("t0:=(1,2)\n", "t{i}:=(t{j},t{j})\n", 60, "t{i}"),
    "doubling sums": steps("type S0=A0|B0\n", "type S{i}=A{i}(S{j})|B{i}(S{j})\n", 60, "n"),
    "deepening tuples": filled("t0:=n\n", "t{i}:=(t{j},)\n", "t{i}"),
    "wide outputs": filled(WIDE, "output a{i}:=t9\n"),
    "wide choices": filled(WIDE + "u0:=t9\n", "u{i}:=u{j} if n>{i} else None\n", "u{i}"),
    "wide comparisons": filled(WIDE + "0", "+(t9==t9)"),
    "wide loops": filled(WIDE + "u0:=t9\n", "u{i}:=iterate(n,u{j},lambda s:(s[1],s[0]))\n", "u{i}"),
    "wide scans": filled(WIDE, "output a{i}:=scan([n],t9,lambda s,x:s)\n"),
    "wide maps": filled(WIDE, "output a{i}:=map([n],lambda x:t9)\n"),
    "wide constructors": filled(WIDE_SUM + "fn f(s:S0)->S9=" + "".join(f"A{9 - i}(" for i in range(9)) + "s" + ")" * 9 + "\n[", "f(A0(n)),", "]"),
    "wide inputs": filled(WIDE_SUM, "input a{i}:S9=None\n", "n"),
    "wide parameters": filled(WIDE_SUM, "fn f{i}(a:S9,b:S9)->S9=f{i}(b,a)\noutput a{i}:=f{i}(None,None)\n"),
    "wide layout": filled(WIDE_SUM + "s:S9:=None\n[s,s]", "[::-1]"),
    "exponential match": "c:=n>0;match(" + "c," * 40 + "){" + "".join(
        "(" + "".join("True," if k in (i, i + 20) else "_," for k in range(40)) + f")=>{i}," for i in range(20)
    ) + "_=>0}",
    "match of pigeons and holes": "c:=n>0;match(" + "c," * 56 + "){" + "".join(
        "(" + "".join(f"{cells.get(at, '_')}," for at in range(56)) + ")=>1,"
        for cells in [
            *(dict.fromkeys(range(7 * bird, 7 * bird + 7), False) for bird in range(8)),
            *({7 * a + hole: True, 7 * b + hole: True} for hole in range(7) for a in range(8) for b in range(a)),
        ][:130]
    ) + "}",
    "match of many rows": filled("match(n,n){", "({i},_)=>n,(_,{i})=>0,", "_=>0}"),
    "match of many fields": "type S=" + "|".join(f"A{i}(i64)" for i in range(500)) + "\ns:=A0(n);match(s,s){" + "".join(
        f"(A{i}(x),_)=>x,(_,A{i}(1))=>0," for i in range(500)
    ) + "}",
    "copied arms": "c:=n>0;" + nested("match(c,c,c){(True,True,_)=>1,(_,True,True)=>2,_=>", "n", "}", 20),
    "broadcast comparisons": "t:=arange(n);" + nested("(0<", "t", "<5)", 40),
    # Shapes
    "expanding polynomial": SHAPES + "size(reshape(t,(" + "*".join(["(A+B+C+D+E+F)"] * 40) + f",)))\nf({CUBE})",
    "expanding type": "input t:i64[" + "*".join(f"(A{i}+B{i})" for i in range(30)) + "];t",
    "squared shapes": steps(SHAPES + "{t0:=concat((flatten(t),[1]))\n", "t{i}:=flatten(t{j}[:,None]+t{j})\n", 60, f"size(t{{i}})}}\nf({CUBE})"),
    "halved shapes": filled(
        "fn h[N](t:i64[N])->i64[N/2+N/3]=h(t)\n" + SHAPES + "{t0:=flatten(t)\n", "t{i}:=h(t{j})\n", f"size(t{{i}})}}\nf({CUBE})"
    ),
    "large polynomials in calls": filled(
        "fn g[N](t:i64[N])->i64=N\n" + SHAPES + "{u:=t as i64[A,B,C,D,E,F];v:=flatten(pad(u,((1,0),(1,0),(1,0),(1,0),(1,0),(1,0))));0",
        "+g(v)", f"}}\nf({CUBE})",
    ),
    "large polynomials in shapes": filled(
        SHAPES + "{v:=flatten(pad(t,((1,0),(1,0),(1,0),(1,0),(1,0),(1,0))));size(v", "[None][0]", f")}}\nf({CUBE})"
    ),
    "large polynomials in joins": filled(
        SHAPES + "{v:=flatten(pad(t,((1,0),(1,0),(1,0),(1,0),(1,0),(1,0))));size(concat((", "v,", f")))}}\nf({CUBE})"
    ),
    "long dimension": filled("input t:i64[N", "*N", "]=[1];t"),
    "long sum of dimensions": filled("input t:i64[N", "+N/{i}", "]=[1];t"),
    "large coefficients": filled("input t:i64[N", "*9223372036854775807", "]=[1];t"),
    "many variables": filled("input t:i64[N", "+A{i}", "]=[1];t"),
    # Regular expressions
    **{
        f"pattern {name}": f"extract(n as str,'({pattern})')"
        for name, pattern in {
            "of nested counts": nested("(", "a", "){99}", 9), "of empty counts": "(){999999999999}",
            "of nested loops": nested("(", "a*", ")+", 90), "of wide cases": "(?i:" + "[ -\uffff]" * 2000 + ")",
            "of many letters": "".join(map(chr, range(0x4E00, 0x6000))), "of many choices": "|".join(map(str, range(3000))),
        }.items()
    },
    "many large patterns": filled("(", "matches(n as str,'a{9000}{i}'),", ")"),
    "many folded patterns": filled("(", "matches(n as str,'a{9000}'+'{i}'),", ")"),
    "many members": filled("n in (", "{i}0001,", ")"),
    "many tables": filled("(", "n in(0,1,2,{i},130000),", ")"),
    "one table many times": "t:=(" + ",".join(f"'{i}'" for i in range(1000)) + ");" + "(" + "n as str in t," * 700 + ")",
    "many axes": filled("[n]", "[None]"),
}  # fmt: skip
