/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

int cli_bench(int argc, char **argv);
int cli_devices(int argc, char **argv);
int cli_explain(int argc, char **argv);
int cli_ladder(int argc, char **argv);
int cli_mul(int argc, char **argv);
int cli_run(int argc, char **argv);

#endif
