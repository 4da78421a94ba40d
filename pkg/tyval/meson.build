operation_table = codegen_table + files(
  '_language/families/date.py',
  '_language/families/decimals/units.py',
  '_language/families/enum.py',
  '_language/families/time/ticks.py',
  '_language/ops/__init__.py',
  '_language/ops/adapters.py',
  '_language/ops/conversions.py',
  '_language/ops/json.py',
  '_language/ops/lanes.py',
  '_language/ops/members.py',
  '_language/ops/nested.py',
  '_language/ops/numeric.py',
  '_language/ops/overload.py',
  '_language/ops/regexes.py',
  '_language/ops/row.py',
  '_language/ops/structure.py',
  '_language/ops/tensors.py',
  '_language/ops/text.py',
  '_language/types/scalars.py',
)

subdir('_core')

# Exclusions are exact paths, so each directory's cache is named. -P keeps our `pandas` and its kin off the path.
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
