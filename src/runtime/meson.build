sources += files('functions.c', 'memory.c', 'runtime.c', 'set.c')
foreach runtime : ['go', 'hotspot', 'python', 'v8']
  subdir(runtime)
endforeach
