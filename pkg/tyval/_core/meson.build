# No flag may let the compiler change a bit of any result.
exact_flags = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing']

subdir('kernels')

# Meson refuses an absolute include path inside the source tree, as in a local virtual environment.
numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()

core_dependencies = [dependency('threads'), cc.find_library('m', required: false)]
core_c_args = exact_flags + [
  '-O2',
  '-I' + numpy_include,
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
]
core_cython_args = [
  '-3',
  '-I' + meson.project_source_root() / 'pkg',
  '-I' + meson.current_build_dir(),
  '-Xboundscheck=False,cdivision=True,auto_pickle=False,binding=False',
]

scalar_loop = custom_target(
  'scalar loop',
  input: 'scalar.pyx',
  output: 'scalar_loop.pyx',
  command: [py, '-B', scalar_cases_generator, '@INPUT@', '@OUTPUT@'],
  depend_files: operation_table,
)

extensions = {
  'access': {'c_args': ['-O3']},
  'allocator': {},
  'arena': {},
  'arrow': {},
  'blocks': {},
  'chunks': {'c_args': ['-O3']},
  'columns': {'c_args': ['-O3', '-funroll-loops']},
  'dispatch': {'sources': [files('kernels/levels.c'), kernel_names], 'link_with': kernel_libraries},
  'dlpack': {},
  'entry': {},
  'foreign': {'c_args': ['-I' + meson.project_source_root() / 'pkg/tyval/include']},
  'metering': {},
  'pool': {},
  'products': {},
  'reduce': {},
  'run': {},
  'scalar': {'source': scalar_loop},
  'session': {},
  'survey': {},
  'value': {},
}

subdir('heap')

py.install_sources('__init__.py', subdir: 'tyval/_core')
foreach name, extra : extensions
  py.extension_module(
    name,
    extra.get('source', name + '.pyx'),
    extra.get('sources', []),
    link_with: extra.get('link_with', []),
    include_directories: kernel_includes,
    dependencies: core_dependencies,
    c_args: core_c_args + extra.get('c_args', []),
    cython_args: core_cython_args + ['--module-name', 'tyval._core.' + name],
    subdir: 'tyval/_core',
    install: true,
  )
  py.install_sources(name + '.pyi', subdir: 'tyval/_core')
endforeach
