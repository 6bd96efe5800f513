#include "model/fields.h"
