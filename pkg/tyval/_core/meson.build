# No flag may let the compiler change a bit of any result.
exact_flags = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing']

subdir('kernels')

# Meson refuses an absolute include path inside the source tree, as in a local virtual environment.
numpy_include = meson.get_external_property(
  'numpy-include-dir',
  run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
)

core_dependencies = [dependency('threads'), cc.find_library('m', required: false)]
core_c_args = exact_flags + [
  '-O2',
  '-I' + numpy_include,
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
]
if py.get_variable('Py_GIL_DISABLED', 0) == 1
  core_c_args += '-DCYTHON_FREETHREADING_COMPATIBLE=1'
endif
core_cython_args = [
  '-3',
  '-I' + meson.project_source_root() / 'pkg',
  '-I' + meson.current_build_dir(),
  '-Xboundscheck=False,cdivision=True,auto_pickle=False,binding=False',
]

scalar_loop = custom_target(
  'scalar loop',
  input: 'loops/scalar.pyx',
  output: 'scalar_loop.pyx',
  command: [py, '-B', scalar_cases_generator, '@INPUT@', '@OUTPUT@'],
  depend_files: operation_table,
)

powers_of_ten = custom_target(
  'powers of ten',
  output: 'powers_of_ten.h',
  command: [py, '-B', files(meson.project_source_root() / 'codegen/powers_of_ten.py'), '@OUTPUT@'],
)

extensions = {
  'columns/arrow': {},
  'columns/cell_sinks': {'c_args': ['-O3']},
  'columns/cells': {'c_args': ['-O3']},
  'columns/column': {'c_args': ['-O3']},
  'columns/delimited': {'c_args': ['-O3']},
  'columns/dlpack': {},
  'columns/encodings': {'c_args': ['-O3']},
  'columns/selection': {'c_args': ['-O3']},
  'columns/sinks': {},
  'columns/survey': {},
  'columns/transfer': {'c_args': ['-O3', '-funroll-loops']},
  'foreign': {'c_args': ['-I' + meson.project_source_root() / 'pkg/tyval/include']},
  'kernels/binding': {},
  'kernels/dispatch': {'sources': [files('kernels/levels.c'), kernel_names], 'link_with': kernel_libraries},
  'kernels/elements': {},
  'kernels/json/data': {},
  'kernels/regex/regex': {'c_args': ['-O3']},
  'kernels/columns/grouping': {'c_args': ['-O3']},
  'kernels/columns/lines': {},
  'kernels/columns/subtrees': {},
  'kernels/members/tables': {'c_args': ['-O3']},
  'kernels/sequences/access': {'c_args': ['-O3']},
  'kernels/sequences/keys': {'c_args': ['-fpeel-loops']},
  'kernels/sequences/lists': {},
  'kernels/sequences/products': {},
  'loops/arguments': {},
  'loops/blocks': {},
  'loops/entry': {},
  'loops/item_loop': {},
  'loops/reduce': {},
  'loops/rules': {},
  'loops/scalar': {'source': scalar_loop},
  'loops/session': {},
  'runs/allocator': {},
  'runs/metering': {},
  'runs/pool': {},
  'runs/run': {},
  'values/arena': {},
  'values/fields': {'sources': [files('values/attributes.c')]},
  'values/items': {},
  'values/nested': {'c_args': ['-O3']},
  'values/value': {},
}

# Each of these includes block loops that are generated from the table.
foreach path : [
  'kernels/json/json',
  'kernels/json/json_adapters',
  'kernels/json/spans',
  'kernels/sequences/json_lists',
  'kernels/sequences/vecs',
  'kernels/text/binary',
  'kernels/text/formats',
  'kernels/text/hashing',
  'kernels/text/letters',
  'kernels/text/methods',
  'kernels/text/numerals',
  'kernels/text/parsing',
  'kernels/text/python_numbers',
  'kernels/text/splitting',
  'kernels/text/text',
]
  loops = custom_target(
    input: path + '.pyx',
    output: '@BASENAME@_loops.pxi',
    command: [py, '-B', files(meson.project_source_root() / 'codegen/heap_loops.py'), '@INPUT@', '@OUTPUT@'],
    depend_files: operation_table,
  )
  extensions += {path: {'sources': [loops, powers_of_ten]}}
endforeach

folders = []
foreach path, extra : extensions
  module = 'tyval/_core' / path
  folder = fs.parent(module)
  py.extension_module(
    fs.name(path),
    extra.get('source', path + '.pyx'),
    extra.get('sources', []),
    link_with: extra.get('link_with', []),
    include_directories: kernel_includes,
    dependencies: core_dependencies,
    c_args: core_c_args + extra.get('c_args', []),
    cython_args: core_cython_args + ['--module-name', module.replace('/', '.')],
    subdir: folder,
    install: true,
  )
  py.install_sources(path + '.pyi', subdir: folder)
  if folder not in folders
    folders += folder
    py.install_sources(fs.parent(path) / '__init__.py', subdir: folder)
  endif
endforeach
