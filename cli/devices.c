/* `tilemm devices`: what the library can run on, and with which kernels. */
#include <stdbool.h>
#include <stdio.h>

#include "common/commands.h"
#include "common/json.h"
#include "common/options.h"
#include "common/report.h"

/* The names of the types in a bit set, each between `quote`s. */
static void print_types(uint32_t types, const char *quote, const char *separator) {
    const char *before = "";
    for (tilemm_type type = TILEMM_F64; tilemm_type_name(type); type++) {
        if (!(types >> type & 1)) continue;
        printf("%s%s%s%s", before, quote, tilemm_type_name(type), quote);
        before = separator;
    }
}

static int print_kernels(const char *device, bool json) {
    tilemm_queue *queue = NULL;
    if (tilemm_open(device, &queue) != TILEMM_OK) return cli_fail("%s: %s", device, tilemm_last_error());
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    for (int index = 0; tilemm_get_kernel(queue, index, &kernel) == TILEMM_OK; index++) {
        if (json) {
            printf("%s\n    {\"name\": ", index ? "," : "");
            cli_json_string(stdout, kernel.name);
            fputs(", \"types\": [", stdout);
            print_types(kernel.types, "\"", ", ");
            fputs("]}", stdout);
        } else {
            printf("%12s%-36s ", "", kernel.name);
            print_types(kernel.types, "", " ");
            putchar('\n');
        }
    }
    tilemm_close(queue);
    return CLI_DONE;
}

static int print_text(const tilemm_device_info *device, bool kernels) {
    printf("%-9s %s\n", device->id, device->name);
    printf("%10s%u compute units, %.1f GiB; %s\n%10stypes: ", "", device->compute_units,
           (double)device->memory_bytes / (1 << 30), device->details, "");
    print_types(device->types, "", " ");
    putchar('\n');
    return kernels ? print_kernels(device->id, false) : CLI_DONE;
}

static int print_json(const tilemm_device_info *device, bool kernels) {
    printf("  {\"id\": \"%s\", \"name\": ", device->id);
    cli_json_string(stdout, device->name);
    fputs(", \"details\": ", stdout);
    cli_json_string(stdout, device->details);
    printf(", \"is_gpu\": %s, \"memory_bytes\": %llu, \"compute_units\": %u, \"types\": [",
           device->is_gpu ? "true" : "false", (unsigned long long)device->memory_bytes, device->compute_units);
    print_types(device->types, "\"", ", ");
    fputs(kernels ? "], \"kernels\": [" : "]", stdout);
    const int status = kernels ? print_kernels(device->id, true) : CLI_DONE;
    fputs(kernels ? "]}" : "}", stdout);
    return status;
}

/* Says why a back end has no device, since that is what people run this command to learn. */
static void print_absence(const char *backend) {
    tilemm_queue *queue = NULL;
    if (tilemm_open(backend, &queue) != TILEMM_OK) printf("%-9s none: %s\n", backend, tilemm_last_error());
    tilemm_close(queue);
}

int cli_devices(int argc, char **argv) {
    bool json = false, kernels = false;
    const cli_option options[] = {
        {.name = "kernels", .help = "list each device's kernels too", .flag = &kernels},
        {.name = "json", .help = "print JSON", .flag = &json},
        {0},
    };
    const cli_syntax syntax = {.usage = "[--kernels] [--json]",
                               .about = "Lists the devices that tilemm can use, by the names that --device takes.",
                               .example = "tilemm devices --kernels",
                               .options = options};
    CLI_TRY(cli_parse(&syntax, argc, argv, NULL));

    int status = CLI_DONE;
    bool has_cuda = false, has_opencl = false;
    tilemm_device_info device = {.size = sizeof device};
    if (json) printf("{\"version\": \"%s\", \"devices\": [\n", tilemm_version());
    for (int index = 0; tilemm_get_device(index, &device) == TILEMM_OK; index++) {
        has_cuda |= !strncmp(device.id, "cuda", 4);
        has_opencl |= !strncmp(device.id, "opencl", 6);
        if (json && index) fputs(",\n", stdout);
        if ((json ? print_json : print_text)(&device, kernels) != CLI_DONE) status = CLI_FAILED;
    }
    if (json) fputs("\n]}\n", stdout);
    if (!json && !has_cuda) print_absence("cuda");
    if (!json && !has_opencl) print_absence("opencl");
    return status;
}
