/* D = relu(A B + bias) on the best device there is, or on the one that is named.
 *
 *     cc multiply.c $(pkg-config --cflags --libs tilemm) -o multiply && ./multiply [cpu | cuda | opencl] */
#include <stdio.h>

#include <tilemm.h>

int main(int argc, char **argv) {
    const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const float b[3][2] = {{7, 8}, {9, 10}, {11, 12}};
    const float bias[2] = {0.5f, -100};
    float d[2][2];

    tilemm_problem problem = tilemm_product(2, 2, 3, tilemm_by_rows(a, TILEMM_F32, 3), tilemm_by_rows(b, TILEMM_F32, 2),
                                            tilemm_by_rows(d, TILEMM_F32, 2));
    problem.bias = tilemm_by_rows(bias, TILEMM_F32, 0); /* a row stride of 0 repeats the row */
    problem.activation = TILEMM_ACTIVATION_RELU;
    problem.a.flags = problem.b.flags = problem.bias.flags = problem.d.flags = TILEMM_HOST;

    tilemm_queue *queue;
    tilemm_status status = tilemm_open(argc > 1 ? argv[1] : "auto", &queue);
    if (status == TILEMM_OK) status = tilemm_gemm(queue, &problem);
    if (status == TILEMM_OK)
        printf("%g %g\n%g %g\n", d[0][0], d[0][1], d[1][0], d[1][1]);
    else
        fprintf(stderr, "%s\n", tilemm_last_error());
    tilemm_close(queue);
    return status != TILEMM_OK;
}
