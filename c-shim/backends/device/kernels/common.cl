/* The start of every program. The other files here are templates, each of which is written out once for each distinct
 * step, after the macros that source.c defines for it. They are valid as OpenCL C 1.2 and as CUDA C++. */
#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define FUNCTION
#define GLOBAL __global
#define SHARED __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER barrier(CLK_GLOBAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP_NUMBER ((long)get_group_id(0))
#else
typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP, 2)
#define FUNCTION static __device__
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads()
#define GLOBAL_BARRIER __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP_NUMBER ((long)blockIdx.x)
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double __longlong_as_double
#define atomic_cmpxchg atomicCAS
#endif

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define ITEM (GROUP_NUMBER * GROUP + THREAD)

/* A step has one list of axes. A view's stride is 0 along those that it lacks. See launch.c. */
#define DECLARE_LAYOUT                                                                                                 \
    typedef struct {                                                                                                   \
        long start[VIEWS], extent[AXES], stride[VIEWS][AXES], extra[EXTRAS];                                           \
    } LAYOUT

/* Declares `at`, each view's offset: that in `from`, moved to place `flat` of the axes from `first` to before `end`. */
#define WALK(at, from, flat, first, end)                                                                               \
    long at[VIEWS];                                                                                                    \
    {                                                                                                                  \
        ulong rest = (flat);                                                                                           \
        UNROLLED for (int view = 0; view < VIEWS; view++) at[view] = from[view];                                       \
        UNROLLED for (int axis = (end) - 1; axis >= (first); axis--) {                                                 \
            const ulong next = axis > (first) ? rest / (ulong)layout.extent[axis] : 0;                                 \
            const long place = rest - next * layout.extent[axis];                                                      \
            UNROLLED for (int view = 0; view < VIEWS; view++) at[view] += place * layout.stride[view][axis];           \
            rest = next;                                                                                               \
        }                                                                                                              \
    }

/* The first failure of a call is kept: the step's number from 1, then an index and its axis's extent, if any. */
FUNCTION void report(GLOBAL long *fault, long step, long index, long extent) {
    if (atomic_cmpxchg((GLOBAL int *)fault, 0, (int)step + 1) != 0) return;
    fault[1] = index;
    fault[2] = extent;
}

/* Every kernel's first extra is its step's number, and its second the number of its items. */
#define REPORT(index, extent) report(workspace, layout.extra[0], index, extent)
#define IGNORE(index, extent) (void)0
#define ITEMS layout.extra[1]

#define WRAPPED(a, operator, b) (long)((ulong)(a) operator(ulong)(b))
#define SECOND(a, b) b
#define LEAST(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define GREATEST(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define TRUNCATED32(x) ((x) > -2147483648.0f && (x) < 2147483648.0f ? (int)(x) : -2147483647 - 1)
#define TRUNCATED64(x) ((x) > -9223372036854775808.0f && (x) < 9223372036854775808.0f ? (long)(x) : LOWEST_LONG)
#define HIGHEST_LONG 9223372036854775807L
#define LOWEST_LONG (-HIGHEST_LONG - 1)
#define INFINITE as_float(0x7f800000u)

FUNCTION float nearest_bfloat16(float x) {
    const uint bits = as_uint(x);
    return x != x ? x : as_float((bits + 0x7fffu + (bits >> 16 & 1)) & 0xffff0000u);
}

/* tbp_mix, of plan/random.h. */
FUNCTION ulong mixed(ulong state, ulong index) {
    ulong z = state + (index + 1) * 0x9e3779b97f4a7c15ul;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ z >> 27) * 0x94d049bb133111ebul;
    return z ^ z >> 31;
}

/* The options of a gather or a scatter. */
#define WRAPS_NEGATIVE 1
#define NEVER_FAILS 2
