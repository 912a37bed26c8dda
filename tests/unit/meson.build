cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each layer adds { name: sources } to `unit_tests`.
unit_tests = {}
foreach layer : [
  'base',
  'arch',
  'image',
  'unwind',
  'capture',
  'perfabi',
  'record',
  'profile',
  'view',
]
  subdir(layer)
endforeach

foreach name, test_sources : unit_tests
  program = executable('test_' + name, test_sources,
    dependencies: [libsonde, cmocka],
    build_by_default: false,
  )
  test(name, program, timeout: 120)
endforeach
