sources += files('opreport.c')
