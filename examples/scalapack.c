/* C = A B with ScaLAPACK's pdgemm, over any number of MPI ranks. Nothing here mentions tilemm: the drop-in is
 * preloaded.
 *
 *     cc -O2 scalapack.c -lscalapack-openmpi -o scalapack
 *     mpirun -np 4 tilemm run ./scalapack 8192 */
#include <stdio.h>
#include <stdlib.h>

/* ScaLAPACK installs no header. */
void Cblacs_pinfo(int *rank, int *ranks);
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);
void Cblacs_gridinfo(int context, int *rows, int *cols, int *my_row, int *my_col);
void Cblacs_barrier(int context, const char *scope);
void Cblacs_abort(int context, int status);
void Cblacs_exit(int keep_mpi);
void Cdgsum2d(int context, const char *scope, const char *topology, int m, int n, double *a, int lda, int row, int col);
double Cdwalltime00(void);
int numroc_(const int *n, const int *block, const int *me, const int *first, const int *count);
void pdgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const double *alpha,
             const double *a, const int *ia, const int *ja, const int *desca, const double *b, const int *ib,
             const int *jb, const int *descb, const double *beta, double *c, const int *ic, const int *jc,
             const int *descc);

enum { BLOCK = 512, LARGEST = 100000 };

/* PBLAS asks this how much of k to give each local product. Its own answer, 32, would starve a GPU. */
int pilaenv_(const int *context, const char *precision) {
    (void)context, (void)precision;
    return 4096;
}

/* One axis of the grid of ranks. Blocks of the matrix are dealt along it in turn. */
typedef struct {
    int ranks, me, length;
} axis;

static double global_index(axis along, size_t local) {
    const size_t block = local / BLOCK * (size_t)along.ranks + (size_t)along.me;
    return (double)(block * BLOCK + local % BLOCK);
}

/* With A(i, l) = i + l and B(l, j) = l - j, every sum is a whole number that a double holds. */
static double right_answer(double i, double j, double n) {
    return n * (n - 1) * (2 * n - 1) / 6 + (i - j) * n * (n - 1) / 2 - n * i * j;
}

static int open_grid(int n, axis *rows, axis *cols) {
    int rank, ranks, context, grid_rows = 1;
    Cblacs_pinfo(&rank, &ranks);
    for (int divisor = 1; divisor * divisor <= ranks; divisor++)
        if (ranks % divisor == 0) grid_rows = divisor;
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "Row", grid_rows, ranks / grid_rows);
    Cblacs_gridinfo(context, &rows->ranks, &cols->ranks, &rows->me, &cols->me);
    rows->length = numroc_(&n, &(int){BLOCK}, &rows->me, &(int){0}, &rows->ranks);
    cols->length = numroc_(&n, &(int){BLOCK}, &cols->me, &(int){0}, &cols->ranks);
    return context;
}

int main(int argc, char **argv) {
    const long asked = argc > 1 ? strtol(argv[1], NULL, 10) : 4096;
    if (asked < 1 || asked > LARGEST) {
        fprintf(stderr, "usage: %s [size, from 1 to %d]\n", argv[0], LARGEST);
        return 2;
    }
    axis rows, cols;
    const int n = (int)asked, one = 1, context = open_grid(n, &rows, &cols), leading = rows.length ? rows.length : 1;
    const int layout[9] = {1, context, n, n, BLOCK, BLOCK, 0, 0, leading};
    const size_t count = (size_t)rows.length * (size_t)cols.length;
    double *a = calloc(3 * count + 1, sizeof *a);
    if (!a) {
        fprintf(stderr, "out of memory for a rank's share of the matrices\n");
        Cblacs_abort(context, 1);
        return 1;
    }
    double *b = a + count, *c = b + count, wrong = 0;
    for (size_t at = 0; at < count; at++) {
        const double i = global_index(rows, at % leading), j = global_index(cols, at / leading);
        a[at] = i + j;
        b[at] = i - j;
    }

    Cblacs_barrier(context, "All");
    const double start = Cdwalltime00();
    pdgemm_("N", "N", &n, &n, &n, &(double){1}, a, &one, &one, layout, b, &one, &one, layout, &(double){0}, c, &one,
            &one, layout);
    Cblacs_barrier(context, "All");
    const double seconds = Cdwalltime00() - start;

    for (size_t at = 0; at < count; at++)
        wrong += c[at] != right_answer(global_index(rows, at % leading), global_index(cols, at / leading), n);
    Cdgsum2d(context, "All", " ", 1, 1, &wrong, 1, -1, -1);
    if (rows.me == 0 && cols.me == 0)
        printf("n = %d on %d x %d ranks: %.3f s, %.1f GFLOP/s; %s\n", n, rows.ranks, cols.ranks, seconds,
               2e-9 * n * n * n / seconds, wrong == 0 ? "every element is right" : "SOME ELEMENTS ARE WRONG");
    free(a);
    Cblacs_exit(0);
    return wrong != 0;
}
