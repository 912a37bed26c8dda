sources += files(
  'opreport.c',
  'selection.c',
  'selection_options.c',
  'sift.c',
  'specification.c',
  'survey.c',
)
