# The man pages and completions come from running sonde. A cross build cannot do that, and a
# sanitized one is not for installing.
if meson.is_cross_build() or get_option('b_sanitize') != 'none'
  subdir_done()
endif

datadir = get_option('datadir')
# Debian's zsh looks in site-functions only under /usr/local.
is_debian_usr = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
custom_target('manual',
  output: ['man1', 'completions', '_sonde', 'vendor_completions.d'],
  command: [find_program('python3'), '-B', '-m', 'scripts.manual', sonde, '@OUTPUT@'],
  env: {'PYTHONPATH': meson.project_source_root()},
  depend_files: files('__main__.py', 'commands.py', 'completions.py', 'man.py',
    'complete.bash', 'complete.fish', 'complete.zsh'),
  install: true,
  install_dir: [
    get_option('mandir'),
    datadir / 'bash-completion',
    datadir / 'zsh' / (is_debian_usr ? 'vendor-completions' : 'site-functions'),
    datadir / 'fish',
  ],
)
