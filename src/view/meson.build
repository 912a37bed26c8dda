foreach folder : [
  'annotate', 'diff', 'export', 'facts', 'flame', 'report', 'sql', 'text', 'top', 'trace', 'web',
]
  subdir(folder)
endforeach
