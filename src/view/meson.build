foreach folder : [
  'annotate', 'daemon', 'diff', 'doctor', 'export', 'facts', 'flame', 'report', 'sql', 'stat',
  'status', 'text', 'top', 'trace', 'web',
]
  subdir(folder)
endforeach
