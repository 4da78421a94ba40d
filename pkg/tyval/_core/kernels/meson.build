kernel_includes = include_directories('.')

kernel_sources = files(
  'casts/accumulate.c',
  'casts/bind.c',
  'casts/counters.c',
  'casts/exact.c',
  'casts/from_f32.c',
  'casts/from_f64.c',
  'casts/integer_to_float.c',
  'casts/integers.c',
  'casts/nearest.c',
  'casts/overflow.c',
  'casts/staging.c',
  'casts/wide.c',
  'casts/widen.c',
  'decimals/arithmetic.c',
  'decimals/conversions.c',
  'json/scanner.c',
  'maths/complex.c',
  'maths/real_f32.c',
  'maths/real_f64.c',
  'maths/round_digits.c',
  'numbers/byte_products.c',
  'numbers/chain_f32.c',
  'numbers/chain_f64.c',
  'members/search.c',
  'numbers/half_lanes.c',
  'numbers/products.c',
  'numbers/reductions.c',
  'tables/bits.c',
  'tables/entries.c',
  'tables/keeping.c',
  'text/levels.c',
  'time/date.c',
  'time/formatting.c',
  'time/parsing.c',
  'time/spans.c',
  'time/ticks.c',
  'time/zones.c',
)

generated = custom_target(
  'block loops',
  output: ['names.c', 'table.c', 'loops_0.c', 'loops_1.c'],
  command: [py, '-B', block_loops_generator, '@OUTPUT@'],
  depend_files: operation_table,
)
kernel_names = generated[0]

levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mbmi2', '-mlzcnt', '-mpopcnt']
  avx512 = ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mavx512cd', '-mprefer-vector-width=512']
  # Zen 2 and 3 are slow to predict a jump table in a short loop.
  levels += {'avx2': avx2 + ['-fno-jump-tables'], 'avx512': avx2 + avx512}
endif

# A vectorised remainder loop doubles the code, and only the last block of a run has a remainder.
size_flags = cc.get_supported_arguments('--param=vect-epilogues-nomask=0')

kernel_libraries = []
foreach level, flags : levels
  kernel_libraries += static_library(
    'kernels_' + level,
    kernel_sources,
    generated[1],
    generated[2],
    generated[3],
    c_args: exact_flags + size_flags + flags + ['-DTV_LEVEL=' + level, '-DTV_LEVEL_NAME="@0@"'.format(level)],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach
