project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wno-format-nonliteral',
    '-Wno-missing-field-initializers',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)

libraries = [
  dependency('libbpf'),
  dependency('libdeflate'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('threads'),
  cc.find_library('iberty'),
  cc.find_library('m'),
  cc.find_library('Zydis'),
]
cc.has_header('capstone/capstone.h', required: true)
cc.has_header('curses.h', required: true)
cc.has_header('htslib/khash.h', required: true)
cc.has_header('perfmon/pfmlib.h', required: true)

subdir('src')
sonde = executable('sonde', 'src/cli/main.c', dependencies: libsonde, install: true)
# OProfile's commands are links to the one binary.
foreach tool : oprofile_tools
  custom_target(tool, output: tool, command: ['ln', '-sf', 'sonde', '@OUTPUT@'], depends: sonde,
    build_by_default: true)
  install_symlink(tool, pointing_to: 'sonde', install_dir: get_option('bindir'))
endforeach
configure_file(input: 'data/sonde.service.in', output: 'sonde.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
subdir('scripts/manual')
docdir = get_option('datadir') / 'doc/sonde'
install_data('LICENSE', 'README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', install_dir: docdir)
install_subdir('docs', install_dir: docdir)
# Only the tarball has this, and not every system has a static C library.
if cc.links('int main(void) { return 0; }', args: '-static', name: 'a static program')
  executable('launcher', 'src/cli/launcher.c', include_directories: 'src',
    link_args: '-static', override_options: ['b_sanitize=none'])
endif
subdir('bench')
subdir('tests/fuzz')
subdir('tests/unit')
