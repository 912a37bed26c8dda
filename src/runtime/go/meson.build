sources += files('abi.c', 'file.c', 'go.c', 'step.c', 'thread.c')
