sources += files('setup.c', 'tool.c')
oprofile_tools = [
  'ocount',
  'opannotate',
  'oparchive',
  'opcontrol',
  'operf',
  'opgprof',
  'ophelp',
  'opimport',
  'opjitconv',
  'opreport',
  'oprof_start',
]
