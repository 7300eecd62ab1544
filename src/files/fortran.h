#pragma once

#include <stdbool.h>

/// Whether this thread is in gfortran's OPEN.
bool is_opening_unit(void);
