/* A product's epilogue, split into the part that the kernel does in registers and a formula for the rest. */
#ifndef TBN_EPILOGUE_H
#define TBN_EPILOGUE_H

#include "formula.h"

typedef struct tbn_epilogue {
    uint32_t scale, bias, addend; /* views, or 0 */
    bool relu;
    bool has_rest;
    tbn_formula rest; /* it reads what the kernel gives as view TBP_RIGHT */
} tbn_epilogue;

bool tbn_prepare_epilogue(tbn_epilogue *epilogue, tbn_step *step, tbn_preparation *with);

#endif
