# The modules for text, bytes, JSON and vecs. Each includes block loops that are generated from the table.

powers_of_ten = custom_target(
  'powers of ten',
  output: 'powers_of_ten.h',
  command: [py, '-B', files(meson.project_source_root() / 'codegen/powers_of_ten.py'), '@OUTPUT@'],
)

extensions += {'elements': {}}
foreach name : ['binary', 'json', 'json_adapters', 'numerals', 'parsing', 'text', 'vecs']
  loops = custom_target(
    name + ' loops',
    input: '..' / name + '.pyx',
    output: name + '_loops.pxi',
    command: [py, '-B', files(meson.project_source_root() / 'codegen/heap_loops.py'), '@INPUT@', '@OUTPUT@'],
    depend_files: operation_table,
  )
  extensions += {name: {'sources': [loops, powers_of_ten]}}
endforeach
