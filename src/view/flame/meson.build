foreach name, file : {'flame_script': 'flame.js', 'flame_style': 'flame.css'}
  sources += custom_target(
    input: file,
    output: name + '.c',
    command: [find_program('../../../scripts/embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach

sources += files(
  'flame.c',
  'layout.c',
  'svg.c',
)
