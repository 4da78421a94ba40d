operation_table = codegen_table + files(
  'ops/__init__.py',
  'ops/adapters.py',
  'ops/numeric.py',
  'ops/row.py',
  'ops/structure.py',
  'ops/tensors.py',
  'ops/values.py',
  'types/scalars.py',
)

subdir('_core')

# Exclusions are exact paths, so each directory's cache is named. -P keeps our `types` from hiding Python's.
list_caches = '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
print(*{(path.parent / "__pycache__").relative_to(root) for path in root.rglob("*.py")})
'''
caches = run_command(py, '-P', '-c', list_caches, meson.current_source_dir(), check: true).stdout().split()

install_subdir(
  meson.current_source_dir(),
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['_core'] + caches,
  exclude_files: ['meson.build'],
)
