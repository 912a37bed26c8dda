// Readers fold libjvm's functions into the Java method that called them. A marker frame keeps the
// time that a Java thread spends in the collector or the compiler, or waiting for them, visible.
#pragma once

#include "runtime/hotspot/jvm.h"

// Inserts one at the outermost such function that the innermost Java frame has called.
void jvm_insert_marker(struct jvm *jvm, struct frame_list *list);
