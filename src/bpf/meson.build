# clang compiles BPF programs for the kernel of the machine that sonde will run on. Its BPF target
# has no system headers, so it uses that machine's. scripts/lint reads the same file of flags.
sys_root = meson.get_external_property('sys_root', '')
triple = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = configure_file(
  input: 'kernel/flags.in',
  output: 'flags',
  configuration: {
    'CPU': host_machine.cpu_family(),
    'SOURCE': meson.project_source_root() / 'src',
    'INCLUDE': sys_root + '/usr/include',
    'TRIPLE': triple,
  },
)
bpf_compile = [
  find_program('clang', native: true),
  '@' + meson.current_build_dir() / 'flags',
  get_option('werror') ? ['-Werror'] : [],
  ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
]
# Each source is compiled once for each of these. See struct program_objects.
bpf_builds = {'with_cast': '-DHAS_RDONLY_CAST=1', 'without_cast': '-DHAS_RDONLY_CAST=0'}

sources += files(
  'drainer.c',
  'kernel_btf.c',
  'object.c',
  'pause.c',
  'programs.c',
  'ring.c',
  'runtime_requests.c',
  'snapshot.c',
  'targets.c',
)
