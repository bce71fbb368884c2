/* A user's program, in the part of C99 that is also C++. Prints the version and relu(2 A B + bias). */
#include <stdio.h>
#include <tilemm.h>

int main(void) {
    const float a[2][3] = {{1, 2, 3}, {-4, -5, 6}}, b[3][2] = {{7, 8}, {9, 10}, {11, 12}}, bias[2] = {0.5f, 100};
    float d[2][2];
    tilemm_problem problem = tilemm_product(2, 2, 3, tilemm_by_rows(a, TILEMM_F32, 3), tilemm_by_rows(b, TILEMM_F32, 2),
                                            tilemm_by_rows(d, TILEMM_F32, 2));
    problem.alpha = tilemm_real(2);
    problem.bias = tilemm_by_rows(bias, TILEMM_F32, 0);
    problem.activation = TILEMM_ACTIVATION_RELU;
    tilemm_queue *queue = NULL;
    tilemm_plan_info plan;
    plan.size = sizeof plan;
    if (tilemm_open("cpu", &queue) != TILEMM_OK || tilemm_describe(queue, &problem, &plan) != TILEMM_OK ||
        tilemm_gemm(queue, &problem) != TILEMM_OK) {
        puts(tilemm_last_error());
        return 1;
    }
    tilemm_close(queue);
    printf("%s %g %g %g %g\n", tilemm_version(), d[0][0], d[0][1], d[1][0], d[1][1]);
    return 0;
}
