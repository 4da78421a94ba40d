project(
  'tyval',
  'c',
  'cython',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11', 'b_ndebug=if-release'],
)

cc = meson.get_compiler('c')
if cc.get_argument_syntax() != 'gcc'
  error('The kernels need GCC or Clang.')
endif
if host_machine.system() == 'windows' and cc.get_id() == 'gcc'
  error('On Windows the kernels need Clang, since GCC does not align the stack for AVX there. See docs/releases.md.')
endif

fs = import('fs')
py = import('python').find_installation(pure: false)

codegen_table = files('codegen/table.py')
block_loops_generator = files('codegen/block_loops.py')
scalar_cases_generator = files('codegen/scalar_cases.py')

subdir('pkg/tyval')
