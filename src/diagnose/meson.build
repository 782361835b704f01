sources += files('diagnose.c')
