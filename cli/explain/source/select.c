#include "explain/source/select.h"

#include "common/report.h"

/* ---- The kernel ---- */

/* The last word of an option's value before any template arguments, or 0. */
static int name_in(const explain_tokens *tokens, int mark, int end) {
    int name = 0;
    for (int i = mark + 1; i < end && !explain_is(&tokens->at[i], "<"); i++)
        if (tokens->at[i].is_word) name = i;
    return name;
}

static explain_declaration *find_host(const explain_outline *file, explain_declaration *kernel, int *use);

/* The only kernel that takes A, B and C, or is launched by a function that does; else NULL. */
static explain_declaration *find_only_product(const explain_outline *file) {
    explain_declaration *found = NULL;
    for (int through_host = 0; through_host < 2 && !found; through_host++) {
        EACH_DECLARATION(item, file) {
            int use = 0;
            if (!item->is_kernel || !item->body) continue;
            if (through_host ? !find_host(file, item, &use) : !explain_takes_matrices(file, item)) continue;
            if (found) return NULL;
            found = item;
        }
    }
    return found;
}

static int choose_kernel(explain_unit *unit, const explain_launch *launch, int wanted) {
    const explain_outline *file = &unit->outline;
    const explain_token *at = file->tokens.at;
    char list[1024] = "";
    bool has_several = false;
    EACH_DECLARATION(item, file) {
        if (!item->is_kernel || !item->body) continue;
        explain_append(list, sizeof list, "%s%s%.*s", list[0] ? ", " : "", item->scope, at[item->name].length,
                       at[item->name].text);
        if (wanted && !explain_same(&at[item->name], &at[wanted])) continue;
        has_several |= unit->kernel && !explain_same(&at[item->name], &at[unit->kernel->name]);
        if (!unit->kernel) unit->kernel = item;
    }
    if (launch->host_option && !wanted) return unit->kernel = NULL, CLI_DONE;
    if (!list[0])
        return cli_fail("%s defines no %s function", launch->path, file->is_opencl ? "__kernel" : "__global__");
    if (has_several && !(unit->kernel = find_only_product(file)))
        return cli_usage_error("%s has several kernels (%s); choose one with --kernel", launch->path, list);
    return unit->kernel ? CLI_DONE
                        : cli_fail("%s has no kernel '%s'; it has %s", launch->path, launch->kernel_option, list);
}

int explain_select_kernel(explain_unit *unit, const explain_files *files, explain_launch *launch) {
    const explain_tokens *tokens = &unit->outline.tokens;
    unit->kernel_mark = explain_find(tokens, 1, tokens->count, EXPLAIN_KERNEL_MARK);
    unit->host_mark = explain_find(tokens, 1, tokens->count, EXPLAIN_HOST_MARK);
    if (!unit->kernel_mark || !unit->host_mark)
        return cli_fail("%s ends in the middle of a macro or a comment", launch->path);
    unit->outline.is_opencl = launch->is_opencl;
    CLI_TRY(explain_read_outline(&unit->outline, unit->kernel_mark, files));
    const int wanted = name_in(tokens, unit->kernel_mark, unit->host_mark);
    if (launch->kernel_option && !wanted) return cli_usage_error("--kernel '%s' is not a name", launch->kernel_option);
    return choose_kernel(unit, launch, wanted);
}

static bool is_template(const explain_tokens *tokens, const explain_declaration *item) {
    return explain_is(&tokens->at[item->from], "template");
}

/* Whether a template's first parameter has a default, as all the rest then must. */
static bool has_defaults(const explain_tokens *tokens, const explain_declaration *item) {
    const int first = explain_find(tokens, item->from, explain_skip(tokens, item->from + 1), ", =");
    return first && explain_is(&tokens->at[first], "=");
}

/* A function's name with its scope, and the template arguments that follow its name at `use`, or else <>. */
static void spell_function(const explain_tokens *tokens, const explain_declaration *item, int use, char *text,
                           size_t size) {
    const explain_token *name = &tokens->at[item->name];
    const bool is_qualified = use > 3 && explain_is(&tokens->at[use - 1], ":") &&
                              explain_is(&tokens->at[use - 2], ":") && tokens->at[use - 3].is_word;
    int first = use;
    while (is_qualified && explain_is(&tokens->at[first - 1], ":") && explain_is(&tokens->at[first - 2], ":") &&
           tokens->at[first - 3].is_word)
        first -= 3;
    snprintf(text, size, "%s", is_qualified ? "" : item->scope);
    explain_spell(tokens, first, use, text, size);
    explain_append(text, size, "%.*s", name->length, name->text);
    if (use && explain_is(&tokens->at[use + 1], "<") && !explain_is(&tokens->at[use + 2], "<"))
        explain_spell(tokens, use + 1, explain_skip(tokens, use + 1), text, size);
    else if (is_template(tokens, item))
        explain_append(text, size, "<>");
}

/* ---- Its caller ---- */

/* The first other host function that names `callee`, at `*use`; or an explicit instantiation of it. */
static explain_declaration *find_caller(const explain_outline *file, const explain_declaration *callee, int *use) {
    const explain_token *at = file->tokens.at;
    EACH_DECLARATION(item, file) {
        const bool is_same = item->name && explain_same(&at[item->name], &at[callee->name]);
        if (is_same && !item->is_kernel && is_template(&file->tokens, item) && !explain_is(&at[item->from + 1], "<"))
            return *use = item->name, item;
        if (!item->body || item->is_kernel || is_same) continue;
        for (*use = item->body; *use < item->to; ++*use)
            if (explain_same(&at[*use], &at[callee->name])) return item;
    }
    *use = 0;
    return NULL;
}

/* The nearest caller whose parameters are known by their names. A template is passed over if its own caller will do. */
static explain_declaration *find_host(const explain_outline *file, explain_declaration *kernel, int *use) {
    enum { MOST_CALLERS = 4 };
    explain_declaration *item = kernel, *found = NULL;
    for (int depth = 0; depth < MOST_CALLERS && (item = find_caller(file, item, use)); depth++) {
        if (!item->body) break;
        if (!explain_can_infer(file, item)) continue;
        if (!is_template(&file->tokens, item)) return *use = 0, item;
        if (!found) found = item;
    }
    if (found) find_caller(file, found, use);
    return found;
}

static bool has_geometry(const explain_launch *launch) { return launch->geometry.grid.x && launch->geometry.block.x; }

bool explain_needs_host(explain_unit *unit, const explain_launch *launch) {
    explain_launch_site site;
    int use = 0;
    if (launch->host_option) return true;
    const bool has_arguments = launch->arguments_option || explain_can_infer(&unit->outline, unit->kernel);
    return !has_geometry(launch) && !(explain_find_launch(unit, &site) && has_arguments) &&
           find_host(&unit->outline, unit->kernel, &use);
}

/* A caller that makes the kernel's matrices from its own, by copying or converting them, is better left out. */
static bool is_best_sliced(const explain_unit *unit, const explain_launch_site *site) {
    const explain_outline *file = &unit->outline;
    return explain_can_infer(file, unit->kernel) && (explain_find(&file->tokens, site->caller->body, site->name,
                                                                  "cudaMalloc cudaMallocAsync cudaMallocManaged") ||
                                                     explain_has_void_matrices(file, site->caller));
}

/* ---- explain_start ---- */

#define WRITE(...) explain_append(unit->start, sizeof unit->start, __VA_ARGS__)

static const char start_head[] = "extern \"C\" __attribute__((visibility(\"default\"))) void explain_start() { ";

static void write_call(explain_unit *unit, const explain_launch *launch) {
    WRITE("explain::start<%s", launch->host[0] ? "false" : "true");
    for (int i = 0; i < launch->argument_count; i++) {
        const explain_argument *item = &launch->arguments[i];
        const bool opens = i == 0 || item[-1].parameter != item->parameter;
        const bool closes = i + 1 == launch->argument_count || item[1].parameter != item->parameter;
        const char *opening = item->is_field ? "explain::fields<" : "explain::argument<";
        WRITE(", %s%d%s", opens ? opening : "", i, closes ? ">" : "");
    }
    WRITE(">(&%s); }", launch->host[0] ? launch->host : launch->kernel);
}

static int call_host(explain_unit *unit, explain_declaration *host, int use, explain_launch *launch) {
    explain_outline *file = &unit->outline;
    spell_function(&file->tokens, host, use, launch->host, sizeof launch->host);
    if (strstr(launch->host, "<>") && !has_defaults(&file->tokens, host)) {
        char declared[1024] = "";
        explain_spell(&file->tokens, host->from, host->body, declared, sizeof declared);
        return cli_usage_error(
            "the kernel is launched by a template; give its arguments, as in --host '%.*s<float>':\n    %s",
            (int)strcspn(launch->host, "<"), launch->host, declared);
    }
    CLI_TRY(explain_read_arguments(file, host, 0, launch));
    explain_keep(file, host, true);
    if (use) explain_keep_named(file, use, explain_skip(&file->tokens, use + 1), true);
    if (!launch->host_option) explain_append(launch->inferred, sizeof launch->inferred, " --host '%s'", launch->host);
    WRITE("%s", start_head);
    write_call(unit, launch);
    return CLI_DONE;
}

/* The slice stands in a function with the caller's scope and template parameters. */
static int call_slice(explain_unit *unit, const explain_launch_site *site, explain_launch *launch, bool for_nvcc) {
    const explain_tokens *tokens = &unit->outline.tokens;
    const explain_declaration *caller = site->caller;
    char name[256];
    int use = 0;
    CLI_TRY(explain_read_arguments(&unit->outline, unit->kernel, site->arguments, launch));
    if (caller->scope[0]) WRITE("namespace %.*s { ", (int)strlen(caller->scope) - 2, caller->scope);
    if (is_template(tokens, caller)) {
        explain_spell(tokens, caller->from, explain_skip(tokens, caller->from + 1), unit->start, sizeof unit->start);
        explain_keep_named(&unit->outline, caller->from, explain_skip(tokens, caller->from + 1), false);
        if (find_caller(&unit->outline, caller, &use))
            explain_keep_named(&unit->outline, use + 1, explain_skip(tokens, use + 1), false);
    }
    launch->keeps_shared_limit =
        launch->geometry.shared_bytes < 0 && !explain_find(tokens, 1, tokens->count, "cudaFuncSetAttribute");
    WRITE(" static void explain_own_launch() { ");
    CLI_TRY(explain_slice(unit, site, launch, for_nvcc, unit->start, sizeof unit->start));
    write_call(unit, launch);
    spell_function(tokens, caller, use, name, sizeof name);
    WRITE("%s %s%sexplain_own_launch%s(); }", caller->scope[0] ? " }" : "", start_head, caller->scope,
          name + strcspn(name, "<"));
    return CLI_DONE;
}

int explain_plan_launch(explain_unit *unit, explain_launch *launch, bool for_nvcc) {
    explain_outline *file = &unit->outline;
    const explain_tokens *tokens = &file->tokens;
    const int named = name_in(tokens, unit->kernel_mark, unit->host_mark),
              host_name = name_in(tokens, unit->host_mark, tokens->count);
    const bool has_template_arguments = named && explain_is(&tokens->at[named + 1], "<");
    explain_launch_site site = {0};
    unit->start[0] = launch->inferred[0] = 0;
    launch->keeps_shared_limit = false;
    EACH_DECLARATION(item, file) { item->is_needed = false; }
    if (unit->kernel) {
        const bool has_site = explain_find_launch(unit, &site);
        const bool lacks_arguments = is_template(tokens, unit->kernel) && !has_template_arguments;
        const bool needs_arguments = lacks_arguments && !has_defaults(tokens, unit->kernel);
        if (has_site && has_geometry(launch) && !needs_arguments) site.caller = NULL;
        spell_function(tokens, unit->kernel, site.caller && lacks_arguments ? site.name : named, launch->kernel,
                       sizeof launch->kernel);
        explain_keep_named(file, unit->kernel_mark, unit->host_mark, false);
        explain_keep(file, unit->kernel, for_nvcc);
    }
    EACH_DECLARATION(item, file) {
        if (host_name && item->body && explain_same(&tokens->at[item->name], &tokens->at[host_name]))
            return call_host(unit, item, host_name, launch);
    }
    if (launch->host_option || !unit->kernel)
        return cli_fail("%s has no host function '%s'", launch->path, launch->host_option);
    int use = 0;
    const bool slices =
        site.caller && (launch->arguments_option || has_template_arguments || is_best_sliced(unit, &site));
    explain_declaration *host =
        for_nvcc && !has_geometry(launch) && !slices ? find_host(file, unit->kernel, &use) : NULL;
    if (host) return call_host(unit, host, use, launch);
    if (site.caller) return call_slice(unit, &site, launch, for_nvcc);
    if (!has_geometry(launch))
        return cli_usage_error("--grid and --block are needed: %s has no launch of %s that can be followed",
                               launch->path, launch->kernel);
    CLI_TRY(explain_read_arguments(file, unit->kernel, 0, launch));
    WRITE("%s", start_head);
    write_call(unit, launch);
    return CLI_DONE;
}
