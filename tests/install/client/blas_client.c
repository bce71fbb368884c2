/* A program that knows only CBLAS. Prints the product of a row and a column. */
#include <stdio.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 };

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc);

int main(void) {
    const float row[] = {1, 2}, column[] = {3, 4};
    float product = 0;
    cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, 1, 1, 2, 1, row, 2, column, 1, 0, &product, 1);
    printf("%g\n", product);
}
