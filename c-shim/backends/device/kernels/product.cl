/* A group computes one tile, and each of its 16 by 16 threads EACH_ROW by EACH_COLUMN sums. Each sum takes its terms in
 * order, so no result depends on the tile's size. The axes are the batch's, the rows', the column's, the left factor's
 * depth, and the right factor's. */
#define TILE_ROWS (16 * EACH_ROW)
#define TILE_COLUMNS (16 * EACH_COLUMN)
#define LEFT_LOADS (SLICE * TILE_ROWS / GROUP)
#define RIGHT_LOADS (SLICE * TILE_COLUMNS / GROUP)
/* A thread's rows, and its columns, come in runs of 4, which one instruction reads. */
#define PLACE(i, thread, each) ((each) < 4 ? (thread) * (each) + (i) : (i) / 4 * 64 + (thread) * 4 + (i) % 4)

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    SHARED NUMBER left[SLICE][TILE_ROWS + 4] __attribute__((aligned(16)));
    SHARED NUMBER right[SLICE][TILE_COLUMNS] __attribute__((aligned(16)));
    const long rows = layout.extra[2], depth = layout.extra[3], columns = layout.extent[COLUMN_AXIS];
    const uint across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (rows + TILE_ROWS - 1) / TILE_ROWS;
    const uint tile = GROUP_NUMBER;
    const long first_column = (long)(tile % across) * TILE_COLUMNS, first_row = (long)(tile / across % down) * TILE_ROWS;
    WALK(batch, layout.start, tile / across / down, 0, ROW_AXIS)

    /* Past an edge, a thread loads the last row or column again. */
    const int left_depth = THREAD % SLICE, left_row = THREAD / SLICE;
    const int right_depth = THREAD / TILE_COLUMNS, right_column = THREAD % TILE_COLUMNS;
    long row_start[LEFT_LOADS];
    UNROLLED for (int i = 0; i < LEFT_LOADS; i++) {
        WALK(at, batch, min(first_row + left_row + i * (GROUP / SLICE), rows - 1), ROW_AXIS, COLUMN_AXIS)
        row_start[i] = at[1];
    }
    WALK(column_start, batch, min(first_column + right_column, columns - 1), COLUMN_AXIS, COLUMN_AXIS + 1)

    const long none[VIEWS] = {0};
    NUMBER sums[EACH_ROW][EACH_COLUMN] = {{0}}, next_left[LEFT_LOADS], next_right[RIGHT_LOADS];

    /* Each iteration fetches one slice of the depth while it multiplies the one before. */
    for (long first = 0; first < depth + SLICE; first += SLICE) {
        WALK(deep, none, first + left_depth, COLUMN_AXIS + 1, RIGHT_AXIS)
        UNROLLED for (int i = 0; i < LEFT_LOADS; i++) next_left[i] =
            first + left_depth < depth ? view1[row_start[i] + deep[1]] : 0;
        UNROLLED for (int i = 0; i < RIGHT_LOADS; i++) {
            const long term = first + right_depth + i * (GROUP / TILE_COLUMNS);
            WALK(at, column_start, term, RIGHT_AXIS, AXES)
            next_right[i] = term < depth ? view2[at[2]] : -(NUMBER)0; /* to add -0 changes no sum */
        }
        if (first > 0) {
            _Pragma("unroll 8") for (int k = 0; k < SLICE; k++) {
                NUMBER a[EACH_ROW], b[EACH_COLUMN];
                UNROLLED for (int i = 0; i < EACH_ROW; i++) a[i] = left[k][PLACE(i, THREAD / 16, EACH_ROW)];
                UNROLLED for (int j = 0; j < EACH_COLUMN; j++) b[j] = right[k][PLACE(j, THREAD % 16, EACH_COLUMN)];
                UNROLLED for (int i = 0; i < EACH_ROW; i++) {
                    UNROLLED for (int j = 0; j < EACH_COLUMN; j++) sums[i][j] = fma(a[i], b[j], sums[i][j]);
                }
            }
        }
        BARRIER;
        UNROLLED for (int i = 0; i < LEFT_LOADS; i++) left[left_depth][left_row + i * (GROUP / SLICE)] =
            FACTOR(next_left[i]);
        UNROLLED for (int i = 0; i < RIGHT_LOADS; i++) right[right_depth + i * (GROUP / TILE_COLUMNS)][right_column] =
            FACTOR(next_right[i]);
        BARRIER;
    }

    /* Each row in turn moves up to sums[0]. So the sums stay in registers, and the epilogue is compiled for one row. */
    const long own_column = first_column + PLACE(0, THREAD % 16, EACH_COLUMN);
    const int own_columns = min(columns - own_column, (long)TILE_COLUMNS);
    WALK(corner, batch, own_column, COLUMN_AXIS, COLUMN_AXIS + 1)
    ROLLED for (int i = 0; i < EACH_ROW; i++) {
        const long row = first_row + PLACE(i, THREAD / 16, EACH_ROW);
        if (row >= rows) break;
        WALK(line, corner, row, ROW_AXIS, COLUMN_AXIS)
        UNROLLED for (int j = 0; j < EACH_COLUMN; j++) {
            const NUMBER sum = sums[0][j];
            UNROLLED for (int later = 1; later < EACH_ROW; later++) sums[later - 1][j] = sums[later][j];
            if (PLACE(j, 0, EACH_COLUMN) >= own_columns) continue;
            WALK(at, line, PLACE(j, 0, EACH_COLUMN), COLUMN_AXIS, COLUMN_AXIS + 1)
            FORMULA
        }
    }
}
