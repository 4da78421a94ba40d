"""Texts that are costly to run. Each may use the input `n`, an `i64` that is 3."""

from costly.texts import WIDE, WIDE_SUM, filled, steps

FOREVER = "10**15"


def text(doublings, seed="a1"):
    """Binds `s` to text that only the run can make."""
    return f"s:=iterate({doublings}+n-3,'{seed}',lambda s:s+s)\n"


def array(doublings, element):
    """Binds `s` to the text of a long JSON array."""
    return f"s:='['+iterate({doublings}+n-3,'{element},',lambda s:s+s)+'{element}]'\n"


def repeated(prelude, body):
    """`body` without end. It gives an `i64` or a bool, and `k` is a zero that the compiler cannot see."""
    return f"{prelude}\niterate({FOREVER},0,lambda k:({body}) as i64&0)"


def held(prelude, type_, value):
    """Recursion in which every level keeps a new value."""
    return f"{prelude}\nfn f(v:{type_},k:i64)->i64={{w:={value};f(w,k)+(w is None)+(v is None)}}\nf(s,n-3)"


LONG = "t:=arange(1000000*n)\n"
SQUARE = "m:=reshape(arange(2**20+n-3) as f32,(1024,1024))\n"
BYTES = "m:=broadcast_to(n as u8,(4096,4096))+0\n"
CUBE = "c:=reshape(arange(2**20+n-3)," + str((2,) * 20) + ")\n"
EMPTY = "e:=reshape(arange(n-3),(10**6,10**6,0))\n"
IMAGE = "x:=broadcast_to(n as f32,(1,1,1000,1000))+0\n"
NOISE = "s:=fold(arange(5000*n),'',lambda s,i:s+('a' if hash(i as u64)%2==0 else 'b'))\n"
TEXTS_IN_TENSOR = text(14) + "t:=broadcast_to(s,(256,))+''\n"

RUNS = {
    # Recursion and loops
    "endless tail calls": "fn f(k:i64)->i64=f(k^1)\nf(n)",
    "endless mutual calls": "fn f(k:i64)->i64=g(k)\nfn g(k:i64)->i64=f(k^1)\nf(n)",
    "endless recursion": "fn f(k:i64)->i64=1+f(k)\nf(n)",
    "endless counting": "fn f(static k:i64,x:i64)->i64=x if x==k else f(k+1,x)\nf(4,n)",
    "endless forking": "fn f(static k:i64,x:i64)->i64=f(2*k%1000003,x)^f(k+1,x) if x>0 else 0\nf(1,n)",
    "endless static text": "fn f(static s:str,x:i64)->i64=f(s+'aaaaaaaa'+s[:9000],x) if x>0 else 0\nf('a',n)",
    "endless static tensors": "fn f(static t:i64[?],x:i64)->i64=f(t+1,x) if x>0 else 0\nf(arange(5000),n)",
    "endless static loops": "fn f(static k:i64,x:i64)->i64=f(iterate(10**5,k,lambda s:s)&1|k+1,x) if x>0 else 0\nf(1,n)",
    "endless static products": "fn f(static k:i64,x:i64)->i64=f(k+1,x)+sum(arange(500)[:,None]*arange(500+k%2)) if x>0 else 0\nf(1,n)",
    "fibonacci": "fn f(k:i64)->i64=k if k<2 else f(k-1)+f(k-2)\nf(n*30)",
    "many-way recursion": "fn f(k:i64)->i64=" + "f(" * 20 + "k" + ")" * 20 + " if k>0 else k\nf(n)",
    "ackermann": "fn a(m:i64,k:i64)->i64=k+1 if m==0 else a(m-1,1 if k==0 else a(m,k-1))\na(n+1,4)",
    "recursion through maps": "fn f(k:i64)->i64=sum(f([k,k]))\nf(n)",
    "recursion through wide maps": "fn f(k:i64)->i64=sum(f(arange(10**5)))\nf(n)",
    "forking through maps": "fn f(k:i64)->i64=sum(f([k-1,k-1])) if k>0 else 1\nf(n*10)",
    "recursion with wide frames": WIDE_SUM + "fn f(a:S9,k:i64)->i64=f(a,k)+(a is None)\nf(None,n)",
    "tail calls with wide frames": WIDE_SUM + "fn f(a:S9,b:S9)->i64=f(b,a)\nf(None,None)+n",
    "loop with a wide state": WIDE + f"iterate({FOREVER},t9,lambda s:(s[1],s[0]))",
    "loops in rows": f"sum(tabulate(10**6,lambda i:iterate({FOREVER},i,lambda s:s^n)))",
    "short loops in rows": "sum(map(arange(10**5)[:,None]+arange(10**5),lambda i:iterate(n-3,i,lambda s:s)))",
    **{
        f"long body of {piece}": filled(f"iterate({FOREVER},{start},lambda s:s", piece, ")")
        for start, piece in [
            ("n", "^s^1"), ("1.0*n", "/s"), ("1e-310*n", "*1.01/1.01"), ("1.0*n", "+1e308%(1e-308*s)"), ("1j*n", "-s**s"),
            ("n as f16", "*s"), ("n as i128", "//s*s"), ("1.0*n", "+tan(1e300*s)"), ("n as str", "[:9]"), ("[n]", "[:]"),
            ("n", "+sum([s])*0"),
        ]
    },
    "long body on a tensor": filled("t:=arange(10**6*n)*1.0;sum(t", "/t", ")"),
    "long shallow body on a tensor": "t:=arange(10**6*n)*1.0;sum(t" + "+t%1e-300" * 20 + ")",
    "failing rows": "1//((arange(5*10**6)+n)%2)",
    "failing rows in a long body": "(1//(n-3))" + "+n*n" * 1000,
    "failing rows in many passes": filled("t:=arange(10**3*n);t", "+(1//(t-{i}) if n>0 else t)"),
    "failing rows beside work put off": "t:=arange(10**3*n);u:=t" + "+t" * 3000 + ";iterate(10**6,t,lambda s:s-1+0//s)+u",
    "failing rows in many frames": "fn f(t:i64[?],k:i64)->i64[?]=(t+1)+f(t-1+0//t,k+1) if k<9000 else t\nf(arange(10**3*n),0)",
    "flags in many passes": f"iterate({FOREVER},arange(10**4*n)/7,lambda s:(s+0.1) as f32 as f64)",
    # Tensors
    "vast range": "arange(10**12*n)",
    "vast table": "tabulate(10**12,lambda i:i+n)",
    "vast broadcast": "sum(broadcast_to(n,(10**6,10**6,10**6)))",
    "vast outer product": "t:=arange(10**5*n);t[:,None]*t",
    "vast reduced product": "t:=arange(10**5*n);sum(t[:,None]^t)",
    "vast reduced cube": "t:=(arange(300*n)%256) as u8;max(t[:,None,None,None]^t[:,None,None]^t[:,None]^t)",
    "vast narrow product": "t:=arange(10**6*n);sum(t[:,None,None]^t[:2000,None]^[1,2],axis=(0,1))",
    "vast costly product": "t:=arange(10**4*n)*1j;sum(t[:,None]**t)",
    "vast margin": "pad([n],((10**12,0),))",
    "vast take": SQUARE + "take(m,broadcast_to(0,(10**6,)))",
    "vast gather": LONG + "sum(t[t[:,None]^t])",
    "vast scan": "scan(arange(10**6*n),arange(10**5),lambda s,x:s)",
    "vast scan of new tensors": "scan(arange(10**6*n),arange(10**5),lambda s,x:s+1)",
    "vast rows": "fn f(k:i64)->i64[?]=arange(10**5)\nf(arange(10**5*n))",
    "vast shared rows": "fn f(t:i64[?],k:i64)->i64[?]=t\nf(arange(10**5),arange(10**5*n))",
    "many tiny rows": "fn f(t:i64[?],k:i64)->i64[?]=t\nf([1],arange(10**6*n))",
    "vast column of sums": "type S=A(i64)|B\nA(arange(10**6*n))",
    "vast wide column of sums": WIDE_SUM + "s:S9:=None\nmap(arange(10**3*n),lambda i:s)",
    "vast column of JSON": "arange(10**6*n) as json",
    "vast column of bytes": "arange(10**6*n) as bytes",
    "vast column of vecs": "arange(10**6*n) as bytes as vec_i8",
    "vast column of text": "(arange(10**6*n)/7) as str",
    "doubling tensors": "iterate(60,arange(n),lambda t:concat((t,t)))",
    "many live tensors": filled(LONG + "(", "t+{i},", ")"),
    "many masked tensors": filled("t:=broadcast_to([n as u8],(5*10**7,)) if n>0 else None\n(", "t[{i}:],", ")"),
    "many copied constants": filled("input t:i64[?]=arange(4*10**6)\n(", "t,", ")"),
    "held tensors": "fn f(t:i64[?])->i64=f(cumsum(t&0))+t[0]\nf(arange(10**5*n))",
    "held small tensors": filled("fn f(t:i64[?])->i64={u:=(", "t[{i}:],", ");f(t)+size(concat(u))}\nf([n])"),
    "many masks": "t:=[n,None];u:=[n,n];" + steps(f"iterate({FOREVER},0,lambda k:k+1+0*default_or(sum(0", "+(t if k>>{i}&1==0 else u)", 12, "+u" * 500 + "),0))"),
    "many shapes": repeated("", "size(f(arange(k)))").replace("as i64&0", "%999+1") + "\nfn f[N](t:i64[N])->i64[N]=t",
    **{
        f"vast empty {body}": EMPTY + body
        for body in ["cumsum(e,axis=1)", "sum(e,axis=2)", "argmax(e,axis=2)", "e@e[0,0:0,:]", "concat((e,e),axis=2)",
                     "sum(e,axis=0,acc=i64)", "fold(e,0,lambda s,x:s+1)", "take(e,arange(10**6))", "e as str",
                     "sort(e,axis=2)", "median(e,axis=2)", "count_unique(e,axis=2)", "rank(e,axis=2)", "unique(e,axis=0)"]
    },
    "vast empty broadcast": "e:=reshape(arange(n-3),(10**6,1,0));cumsum(e+reshape(e,(1,10**6,0)),axis=1)",
    **{
        f"repeated {body}": repeated(prelude, body)
        for prelude, bodies in [
            ("t:=arange(n)", [
                "sum(t+k)", "size(t[k:])", "sum([k,k])", "t@(t+k)", "argmax(t+k)", "cumsum(t+k)[0]", "var(t+k)",
                "size(concat((t,t+k)))", "size(pad(t,((k,0),)))", "softmax(t+k)[0]", "sum(t+k,acc=f16)", "size(t[t+k])",
                "(t*2**61)@(t&k)", "size(scan(t+k,t,lambda s,x:s))", "len(max((t+k) as str))", "matmul(t,t+k,acc=bf16)",
                "sum(t[:,None]+exp(exp(t+k)*0)+t)", "default_or(sum([k,None]+1),0)", "size(broadcast_to(k,(2,2)))",
                "size(conv(t[None,None],t[None,None]+k))", "size(avg_pool(t[None,None]+k,2))", "vec_len(to_vec(t+k))",
                "median(t+k)", "size(rank(t+k,by=t))", "size(rolling_std(t+k,2))", "size(unique(t+k))", "sum(t,by=t+k)[0]",
            ]),
            ("t:=arange(300000*n)", [
                "max(t+k)", "cumsum(t+k)[1]", "argmin(t[k:])", "t@(t&k)", "sum(t+k,acc=f32)", "t[hash(t as u64+k as u64)%900000][0]",
                "sort(hash(t+k))[0]", "argsort(hash(t+k) as str)[0]", "size(unique(hash(t+k) as i128<<40))",
                "rank(hash(t+k),by=t%9)[0]", "sum(t,by=hash(t+k))[0]", "median(t as f64,by=hash(t+k)%300000)[0]",
                "count_unique(t,by=(t+k) as str)[0]", "size(t[(t+k)%3>0])", "size(top_k(hash(t+k),n*200000))",
                "size(rolling_sum(t+k,400000))", "size(rolling_std(t+k,65535))", "size(rolling_max((t+k) as str,99))",
                "size(shift(t,k,by=t%999))", "size(cummax(t+k,by=t%7))", "size(bincount(t*9+k))", "searchsorted(t+k,t)[0]",
                "size(quantile(t+k,arange(10**5)/10**5))", "size(unique(reshape(hash(t+k),(-1,2)),axis=0))",
                "take(t,t[k:])[0]", "size(stack((t,t+k),axis=1))", "prod(t&k,acc=i64)", "k in t", "sum((t+k) as i128//7)",
                "sum(cast(t+k,f8e5m2,rounding='stochastic',seed=1)>0)", "len(max((t+k) as str))", "len(min((t+k) as bytes))",
                "size(max_pool(t[None,None,k:],400000,stride=1))", "vec_len(to_vec(t[k::2]))",
            ]),
            (BYTES, [
                "size(flatten(transpose(m[k:])))", "argmax(m[k:],axis=0)[0]", "max(m[k:],axis=0)[0]", "size(m[k:]+transpose(m))",
                "size(take(m[k:],arange(4096),axis=1))", "size(pad(m[k:,::-1],((0,0),(1,0))))",
                "size(scatter(m[k:],arange(4096)*997%4096,m[0,0],axis=1))", "size(m[k:k+9]@transpose(m))",
            ]),
            (CUBE, ["max(transpose(c[k:])+c)", "size(flatten(transpose(c[k:])))", "size(sum(c[k:],axis=(1,3,5,7,9,11,19)))"]),
            (SQUARE, [
                "size(m[k:]@m)", "size(matmul(m[k:],m,acc=f16))", "size(matmul(m[k:],m,acc=f32))", "size((m[k:]*1e-44)@m)",
                "size((m[k:99] as i128<<90)@(m as i128&1))", "size((m[k:] as c128)@(m as c128))", "size(softmax(m[k:],axis=0))",
                "size(m[k:,:,None,None]@m[:,:,None,None])", "size(matmul(m[k:,:,None,None],m[:,:,None,None],acc=f16))",
                "size(matmul(m[k:],m[:,:2],acc=bf16))", "size(m[k:]@m[0])", "size(m[k:,:1]@m[:1])",
            ]),
            (IMAGE, [
                "size(conv(x[k:],x[:,:,:500,:500]))", "size(conv(x[k:],x[:,:,:3,:3]))", "size(conv(x[k:],x[:,:,:1,:1],padding=1000))",
                "size(conv(x[k:],x[:,:,:3,:3],acc=f16))", "size(max_pool(x[k:],500,stride=1))", "size(avg_pool(x[k:],2,stride=1))",
                "size(max_pool(x[k:],10**5,padding=10**5-1,stride=10**5))", "size(conv(x[k:],x[:,:,:2,:2],dilation=10**5,padding=10**5))",
            ]),
            (text(22), [
                "len(s[k:])", "len(s+s[:k])", "contains(s[k:],'a1a1b')", "len(replace(s[k:],'a',''))", "len(replace(s[k:],'','b'))",
                "s[k:]==s", "s[k:]<s", "len(s[k-8000000])", "len(upper(s[k:]))", "len(base64_decode(s[k:]))", "len(s[k:] as bytes as str)",
                "size([s[k:],s])", "len([s][k])", "len(to_json(s[k:] as json))", "vec_sum(s[k:] as bytes as vec_i8)",
                "vec_sum(s[k:] as bytes as vec_f16)", "vec_len(s[k:] as bytes as vec_i8 as vec_f64)", "size(from_vec(s[k:] as bytes as vec_i8))",
            ]),
            (text(22, "a"), ["contains(s[k:],s[:200]+'b'+s[:50])", "contains(s[k:],s[:2**21]+'b')", "contains(s[k:],s[129:]+'b'+s[:9])"]),
            (text(20, "é ß"), ["len(upper(s[k:] ))", "len(lower(s[k:]))"]),
            (text(20, "é ß"), ["len(title(s[k:]))", "s[k:].isprintable()", "len(strip(s[k:],s[1:]))", "count(s[k:],'')", "hash(s[k:])>0"]),
            (text(22, "a"), ["rfind(s[k:],'b'+s[:2**20])", "rfind(s[k:],s[:15]+'b')", "find(s[k:],'b')", "find(s[k:],'aba')", "find(s[k:],s[:2**20]+'ba')", "count(s[k:],'a')", "len(strip(s[k:],replace(s,'a','b')+'a'))"]),
            (text(18, "a \\n"), ["len(s[k:].split())", "len(s[k:].rsplit(' '))", "len(s[k:].splitlines())", "len(''.join(s[k:].split('a')))"]),
            (text(22, "0_"), ["int(s[k:]+'1')", "float(s[k:]+'1')"]),
            ("", ["len(format(5e-324*(k+1),'.3e'))", "len(format(k,'09999999,'))", "len(center('',k+10**7,'é'))", "gcd(k+7540113804746346429,4660046610375530309)"]),
            (text(22, " "), ["len(strip(s[k:]))", "(s+'1')[k:] as u8"]),
            (text(22, "0"), ["s[k:] as f64", "s[k:] as u128", "real(s[k:] as c64)"]),
            (array(19, "1"), ["vec_len(s[k:] as vec_f32)", "len(s[k:] as json)"]),
            (array(12, "1.00000000000000011102230246251565404236316680908203125"), ["vec_len(s[k:] as vec_f64)"]),
            (array(14, "4.94065645841246544176568792e-324"), ["vec_len(s[k:] as vec_f64)+0", "len(s[k:] as json)+0"]),
            (array(16, "1.2345678e-300") + "v:=s as vec_f64", ["len((v if k==0 else None) as str)", "len((v if k==0 else None) as json)"]),
            (array(16, "[]") + "j:=(\"[\"+s+\"]\") as json", ["j[k]==j[0]", "len(to_json(j[k]))", "j in j[k]"]),
            (array(6, "9" * 4000) + "j:=(\"[\"+s+\"]\") as json", ["len(to_json(j[k]))+0", "len(s[k:] as json)+1", "j[0][k]>j[0][1]"]),
            (text(22) + "j:=('[\"'+s+'\",\"'+s+'\"]') as json", ["j[k]==j[1]", "j[k]<j[1]", "'b' in j[k]", "len(j[k] as str)", "j[s[k:]] is None"]),
            ("", ["len(format_f64(1e308+k,1074))", "len(format_f64(5e-324*(k+1),1074))", "len(format_f64(1.5+k,20))", "len((k+0.1) as str)",
                  "len(\"{k}x\" as json)", "1e308%(3e-308*(k+1))>0", "round(1e300+k,-290)>0", "round(1e-300*(k+1),310)>0", "len((k+0.1j) as c64 as str)"]),
            (TEXTS_IN_TENSOR, ["sum(len(t[k:]))", "len(max(t[k:]))", "size(concat((t,t[k:])))", "s[k:] in t", "len(t[k])"]),
        ]
        for body in bodies
    },
    # Text, vecs and JSON
    "doubling text": text(60) + "s",
    "doubling bytes": "iterate(60+n,b'ab',lambda b:b as str as bytes+b)",
    "doubling base64": "iterate(900+n,b'ab',lambda b:base64_decode(base64_encode(b+b)))",
    "doubling vecs": "iterate(60+n,b'a' as vec_i8,lambda v:v as vec_i64 as bytes as vec_i8)",
    "doubling escapes": "iterate(60+n,'\"',lambda s:to_json(s as json))",
    "growing text": f"iterate({FOREVER}+n,'',lambda s:s+'a')",
    "squared text": text(20) + "replace(s,'',s)",
    "repeated replace": "iterate(60+n,'a',lambda s:replace(s,'a','aaa'))",
    "wide case change": text(23) + "upper(s+'😀')",
    "wide result": text(23) + "(s+'😀',s+'😁')",
    "many parts": text(24, ",") + "s.split(',')",
    "squared join": text(18, ",") + "s.join(s.split(','))",
    "huge width": "format(n,(10**12*n) as str)",
    "many wide formats": "format(arange(10**6*n)*1.0,'.1000000f')",
    "huge precision": "format_f64(1.0,10**9*n)",
    "many precisions": "format_f64(1e308*(arange(10**6*n)>0),1074)",
    "many texts": filled(text(22) + "(", "s+'{i}',", ")"),
    "many copies of a text": filled(text(22) + "(", "s,", ")"),
    "many outputs of a text": filled(text(22), "output a{i}:=s\n"),
    "many copies in a tensor": filled(text(22) + "[", "s,", "]"),
    "many copies of bytes": filled(text(22) + "b:=s as bytes\n[", "b,", "]"),
    "many copies of a JSON constant": filled(array(17, "[]") + "j:=s as json\nk:='1' as json\n(k,", "j,", ")"),
    "many outputs of a long row": filled(text(19) + "r:=s+n as str\n", "output a{i}:=r\n"),
    "many outputs of a wide row": filled(text(17, "😀😁") + "r:=s+n as str\n", "output a{i}:=r\n"),
    "many outputs to mask": filled("t:=broadcast_to(n as u8,(10**7,))+1\n", "output a{i}:=t\n"),
    "many outputs of a tensor": filled(LONG, "output a{i}:=t\n"),
    "many names for a tensor": steps("a0:=arange(10**6*n)\n", "a{i}:=a{j}\n", 200, "a{i}"),
    "many names for a text": steps(text(23) + "a0:=s\n", "a{i}:=a{j}\n", 200, "len(a{i})"),
    "many names for JSON": steps(array(16, "[]") + "k:='1' as json\na0:=s as json\n", "a{i}:=a{j}\n", 200, "(k,a{i})"),
    "many views of a tensor": steps("t:=arange(10**6*n)\n", "a{i}:=t[{i}:]\n", 200, "a{i}"),
    **{
        f"broadcast {value}": array(16, "1").replace("+n-3", "") + f"broadcast_to([{value}],({length},))"
        for value, length in [
            ("s as json", 600), ("iterate(17,b'a',lambda b:b+b)", 10**4), ("s as vec_f64", 10**4), ("s", 400), ("'ab'", 3 * 10**6),
            ("b'ab'", 7 * 10**6), ("2**100 as i128", 4 * 10**6), ("1.5 as f8e4m3fn", 6 * 10**7), ("1 as u4", 6 * 10**7),
            ("true", 6 * 10**7), ("'[1]' as vec_i8", 7 * 10**6), ("'[1]' as json", 7 * 10**6), ("1j", 4 * 10**6),
        ]
    },
    "many fields of known JSON": filled(array(16, "1").replace("+n-3", "") + "j:=s as json\n(", "j,", ")"),
    "many parts of known JSON": filled(array(16, "1").replace("+n-3", "") + "j:=('[['+s+']]') as json\n(", "j[{i}*0][0],", ")"),
    "held text": held(text(20), "str", "v+'a'"),
    "held JSON": held(array(14, "{}"), "str", "v").replace("w:=v;f(w,k)+(w is None)", "w:=v as json;f(v,k)+len(w)"),
    "held vecs": held(text(20).replace("s:=", "r:=") + "s:=r as bytes as vec_i8", "vec_i8", "v as vec_i16 as vec_i8"),
    "scanned text": text(20) + "scan(arange(10**6),s,lambda s,x:s)",
    "scanned tensors of text": TEXTS_IN_TENSOR + "scan(arange(10**4),t,lambda s,x:s)",
    **{
        f"text in {body}": text(20) + body
        for body in ["broadcast_to(s,(10**6,))", "flatten(broadcast_to([s],(10**3,10**3)))", "take([s],arange(10**6)*0)",
                     "pad([''],((10**6,0),),s)", "scatter([''],arange(10**6)*0,s)", "s+arange(10**6) as str", "[s][arange(10**6)*0]", "where(arange(10**6)>0,s,'')",
                     "sum(len(s+arange(10**6) as str))", "max(broadcast_to(s as bytes,(10**6,)))", "iterate(60,[s][:n],lambda t:concat((t,t)))",
                     "map(arange(10**6),lambda i:s as bytes)", "map(arange(10**6),lambda i:s[i:] as json)"]
    },
    **{
        f"pattern {body}": repeated(NOISE, body)
        for body in ["matches(s[k:],'a[ab]{30}c')", "len(extract(s[k:],'([ab]{30})a'))", "matches(s[k:],'(a|b|ab){999}c')",
                     "len(regex_replace(s[k:],'(a|b)*c|a','x'))", "len(regex_replace(s[k:],'((a?){99}b?)*','\\\\2'))",
                     "len(regex_replace(s[k:],'',s))", "len(regex_replace(s[k:],'',''))", "matches(s[k:],s)",
                     "len(extract_all(s[k:],''))"]
    },
    "pattern of empty groups": text(20) + text(12, "\\\\1").replace("s:=", "r:=") + "regex_replace(s,'()',r)",
    "pattern that matches everywhere": text(22) + "extract_all(s,'')",
    "pattern in wide text": repeated(text(18, "é٣"), "len(extract(s[k:],'([\\\\d\\\\s]|é)*'))"),
    **{
        f"patterns made from {body}": text(10, "[ -\uffff]") + f"matches('a',{body}+arange(3000*n) as str)"
        for body in ["''", "'a{40000}'", "'(?i)'+s", "s+'('"]
    },
    **{
        f"members of {tensor}": repeated(LONG + text(16), f"{item} in {tensor}")
        for item, tensor in [("k+n", "t"), ("k+n", "t[k:]<<40"), ("k+n", "broadcast_to(n,(10**9,))"), ("s", "[s[k:],s]"),
                             ("s", "(t[k:9999] as str)"), ("s[k:]", "('a','b')"), ("(k+n) as i128", "t[k:]"), ("k+n", "[k,n]")]
    },
    **{
        f"items of {body}": body
        for body in ["sum(1 for a in range(10**9*n) for b in range(10**9))", "any(a<0 for a in range(10**9*n) for b in range(10**9))",
                     "[a for a in range(10**15*n) if a<0]", "list(range(10**12*n))", "len({a for a in range(10**8*n)})",
                     "[[[c for c in range(999*n)] for b in range(999)] for a in range(999)]", "{a:a for a in range(10**6*n)}",
                     "[record(a=a) for a in range(10**6*n)]", "[[record(a=True) for b in range(999)] for a in range(500*n)]",
                     "sorted(range(10**6*n),key=lambda a:hash(a as u64))[0]", "(0.5+n) in range(10**15)",
                     "iterate(99*n,list_of(n),lambda xs:xs+xs)", "iterate(99*n,list_of(list_of('a')),lambda xs:xs+xs)",
                     "iterate(99*n,list_of(n,n),lambda xs:[a for a in xs for b in xs])", "str([list(range(999)) for a in range(999*n)])"]
    },
    **{
        f"items, repeated {body}": repeated("xs:=list(range(30000*n))\nys:=[str(x) for x in xs[:9999]]", body)
        for body in ["(k-1) in xs[k:]", "xs[k:]==xs", "len(set(xs[k:])-set(xs))", "len(sorted(ys[k:])[0])", "set(ys[k:])<=set(ys)",
                     "len(dict(zip(ys[k:],xs))|dict(zip(ys,xs)))", "sum(xs[k:])", "max(xs[k:])", "len(xs[k:] as str)", "(xs[k:]+xs)[0]"]
    },
    "items in many tables": filled("xs:=list(range(30000*n))\nsum(0", "+(a+{i} in xs)", " for a in range(70))"),
    "items that share a long text": text(20) + "[s for a in range(10**5)]",
    "items that share a long list": "xs:=list(range(10**5*n))\n[xs for a in range(10**5)]",
    "items held by recursion": held("s:=list(range(10**5*n))", "list[i64]", "v+v[:1]"),
    "items of a reversed text": repeated(text(18, "é"), "len(s[k:][::-1])"),
    "members for each row": LONG + "map(t,lambda i:i in t[i:])",
    "scanned JSON": array(16, "[[1]]") + "json_get(broadcast_to(s,(100,)) as json,9) is None",
    "JSON declined by the scanner": "(('{\"a\":1e300,\"b\":'+arange(10**6*n) as str+'}') as json).b>0",
    **{
        f"JSON that doubles from {start}": f"iterate(99*n,'{start}' as json,lambda j:j+j[0:])" for start in ('"a"', "[1]")
    },
    "deep JSON": text(22, "[") + "s as json",
    "deep JSON objects": text(20, '{"a":') + "s as json",
    "deepening JSON": "iterate(10**6*n,'1' as json,lambda j:('['+to_json(j)+']') as json)",
    "deepest JSON constant": "('" + "[" * 499 + "]" * 499 + "' as json,n)",
    **{f"wide JSON of {element} {size}": array(size, element) + "s as json" for element in ("[]", "{}", '{"a":1}', "1.5") for size in (18, 21)},
    "long JSON integer": text(22, "9") + "s as json",
    "colliding JSON": array(16, "[[[[[[[[]]]]]]]]") + "(s as json,'1' as json)",
}  # fmt: skip
