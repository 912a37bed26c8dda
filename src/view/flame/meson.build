embedded += {'flame_script': files('flame.js'), 'flame_style': files('flame.css')}

sources += files(
  'flame.c',
)
