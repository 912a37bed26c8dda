modules = []
foreach name : [
  'app', 'capture', 'code', 'difference', 'dom', 'flame', 'flames', 'format', 'frames',
  'functions', 'graph', 'header', 'list', 'main', 'sums', 'syscalls', 'timeline', 'tree',
]
  modules += files('page' / name + '.js')
endforeach

joined = custom_target(
  input: modules,
  output: 'page_modules',
  command: ['sh', '-c', 'for file; do basename "$file"; cat "$file"; head -c 1 /dev/zero; done', 'sh', '@INPUT@'],
  capture: true,
)
embedded += {'page_modules': joined, 'page_style': files('page/page.css')}

sources += files(
  'columns.c',
  'difference.c',
  'listings.c',
  'page.c',
  'payload.c',
)
