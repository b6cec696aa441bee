#pragma once

// Marks what libheadrace.so exports. Everything else is hidden.
#define HEADRACE_API __attribute__((visibility("default")))
