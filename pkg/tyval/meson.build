operation_table = codegen_table + files(
  'ops/__init__.py',
  'ops/adapters.py',
  'ops/numeric.py',
  'ops/row.py',
  'ops/values.py',
  'types/scalars.py',
)

subdir('_core')

install_subdir(
  meson.current_source_dir(),
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['_core'],
  exclude_files: ['meson.build'],
)
