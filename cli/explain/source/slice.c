/* Takes a launch out of the host function that holds it: the statements before it are read backwards, and those that
 * set a name which the launch uses are kept. The rest of that function is never compiled, so it may use anything. */
#include "common/report.h"
#include "explain/source/select.h"

enum { MOST_STATEMENTS = 1024, MOST_NAMES = 1024 };

/* One declarator with the type that it shares, an assignment, or any other statement. */
typedef struct {
    int type_from, type_to, from, to;
    int name; /* that it sets; 0 for those others */
    bool is_kept;
} statement;

typedef struct {
    const explain_tokens *tokens;
    bool has_toolkit;
    int statement_count, wanted_count, size_count;
    statement statements[MOST_STATEMENTS];
    int wanted[MOST_NAMES], sizes[MOST_NAMES]; /* names: still to be found, and given by the shape */
} slice;

static bool is_triple(const explain_token *token, const char *mark) {
    return explain_is(token, mark) && explain_is(token + 1, mark) && explain_is(token + 2, mark);
}

/* ---- The statements before the launch ---- */

static void add(slice *all, statement item) {
    if (all->statement_count < MOST_STATEMENTS) all->statements[all->statement_count++] = item;
}

static bool is_about_namespace(const explain_token *first) {
    return explain_is(first + explain_is(first, "using"), "namespace");
}

static void add_statement(slice *all, int from, int end) {
    const explain_tokens *tokens = all->tokens;
    const explain_token *at = tokens->at;
    if (!at[from].is_word || explain_is(&at[from], "if for while else do switch case return try catch") ||
        explain_is(&at[end], "}"))
        return add(all, (statement){.from = from, .to = end});
    if (explain_is(&at[from + 1], ". =") ||
        (explain_is(&at[from + 1], "+ - * /") && explain_is(&at[from + 2], "= + -")))
        return add(all, (statement){from, from, from, end, from, false});
    if (explain_is(&at[from], "enum") || is_about_namespace(&at[from]))
        return add(all, (statement){from, from, from, end, from, false});
    int name = 0;
    for (int i = explain_skip(tokens, from); i < end && !name; i = explain_skip(tokens, i))
        if (at[i].is_word && !explain_is(&at[i - 1], ":") && explain_is(&at[i + 1], "= ( { [ , ;")) name = i;
    if (!name) add(all, (statement){.from = from, .to = end});
    for (int first = name; first && first < end; first = explain_end_of_item(tokens, first) + 1)
        add(all, (statement){from, name, first, explain_end_of_item(tokens, first), first, false});
}

static void read_block(slice *all, int open, int launch) {
    const explain_tokens *tokens = all->tokens;
    for (int from = open + 1, i = from; i < launch; i = explain_skip(tokens, i)) {
        const bool is_block = explain_opens_block(&tokens->at[i]);
        if (is_block && explain_skip(tokens, i) > launch) return read_block(all, i, launch);
        if (!is_block && !explain_is(&tokens->at[i], ";")) continue;
        add_statement(all, from, explain_skip(tokens, i) - 1);
        from = explain_skip(tokens, i);
    }
}

/* ---- Names ---- */

static bool is_among(const slice *all, const int *names, int count, int name) {
    for (int i = 0; i < count; i++)
        if (explain_same(&all->tokens->at[names[i]], &all->tokens->at[name])) return true;
    return false;
}

static bool is_wanted(const slice *all, int name) {
    return is_among(all, all->wanted, all->wanted_count, name) && !is_among(all, all->sizes, all->size_count, name);
}

/* An enum sets each of its names. `using namespace` may set any, unless it is a binding's. */
static bool sets_wanted(const slice *all, const statement *item) {
    const explain_token *at = all->tokens->at;
    if (item->name && is_about_namespace(&at[item->name]))
        return all->has_toolkit && !explain_find(all->tokens, item->from, item->to, "torch at thrust");
    for (int i = item->from; explain_is(&at[item->name], "enum") && i < item->to; i++)
        if (explain_is(&at[i - 1], "{ ,") && is_wanted(all, i)) return true;
    return item->name && is_wanted(all, item->name);
}

static void want(slice *all, int from, int to) {
    for (int i = from; i < to && all->wanted_count < MOST_NAMES; i++)
        if (all->tokens->at[i].is_word && !explain_is(&all->tokens->at[i - 1], "."))
            all->wanted[all->wanted_count++] = i;
}

/* Whether the name is new among those that the shape gives. */
static bool add_size(slice *all, int name) {
    if (!all->tokens->at[name].is_word || all->size_count == MOST_NAMES ||
        is_among(all, all->sizes, all->size_count, name))
        return false;
    all->sizes[all->size_count++] = name;
    return true;
}

static void set_size(slice *all, int name, const char *size, const explain_launch *launch, char *text, size_t room) {
    const explain_token *token = &all->tokens->at[name];
    if (!size || !size[0] || size[1] || !launch->m || !add_size(all, name)) return;
    explain_append(text, room, "constexpr int %.*s = %lld; ", token->length, token->text,
                   (long long)(*size == 'm'   ? launch->m
                               : *size == 'n' ? launch->n
                                              : launch->k));
}

/* A wanted name that a statement under control assigns to, or whose address a call is given; or 0. */
static int find_assignment(const slice *all, const statement *item) {
    const explain_token *at = all->tokens->at;
    for (int i = item->from; i < item->to; i++) {
        const explain_token *next = &at[i + (explain_is(&at[i + 1], ".") ? 3 : 1)];
        const bool assigns = explain_is(next, "=") ? !explain_is(next + 1, "=")
                                                   : explain_is(next, "+ - * /") && explain_is(next + 1, "= +");
        const bool is_set = assigns ? explain_is(&at[i - 1], "; { } ) else")
                                    : explain_is(&at[i - 1], "&") && explain_is(&at[i - 2], "( ,");
        if (at[i].is_word && is_set && !explain_is(&at[i - 3], "cudaGetDeviceProperties") && is_wanted(all, i))
            return i;
    }
    return 0;
}

/* Keeps the statements that the tokens from the kernel's name to `end` need. Returns a name that none sets, or 0. */
static int keep_statements(slice *all, const explain_launch_site *site, int end) {
    read_block(all, site->caller->body, site->chevrons);
    want(all, site->name + 1, site->end_of_name);
    want(all, site->chevrons, end);
    for (statement *item = all->statements + all->statement_count; item-- > all->statements;) {
        if (!item->name && find_assignment(all, item)) return find_assignment(all, item);
        item->is_kept = sets_wanted(all, item);
        if (item->is_kept) want(all, item->type_from, item->type_to), want(all, item->from, item->to);
    }
    for (int i = site->caller->parameters; i < site->caller->body; i++)
        if (explain_is(&all->tokens->at[i + 1], ", ) =") && is_wanted(all, i)) return i;
    return 0;
}

/* ---- The launch ---- */

/* The stream is left out. */
static int end_of_geometry(const explain_tokens *tokens, const explain_launch_site *site) {
    const int stream = explain_list_item(tokens, site->chevrons + 2, 3);
    return stream && stream < site->arguments ? stream - 1 : site->arguments - 3;
}

/* To judge by the usual names of the sizes. */
static bool can_follow(const explain_tokens *tokens, const explain_launch_site *site) {
    static slice all;
    all = (slice){.tokens = tokens};
    for (int i = site->caller->parameters; i < site->chevrons; i++)
        if (explain_size_named(&tokens->at[i])) add_size(&all, i);
    return !keep_statements(&all, site, end_of_geometry(tokens, site));
}

static bool has_same_arguments(const explain_unit *unit, const explain_launch_site *site) {
    const explain_token *at = unit->outline.tokens.at;
    for (int i = site->end_of_name - 1, j = unit->host_mark - 1; i > site->name; i--, j--)
        if (j <= unit->kernel_mark || !explain_same(&at[i], &at[j])) return false;
    return true;
}

/* They follow the kernel, or a variable that it is assigned to. */
static int find_chevrons(const explain_tokens *tokens, const explain_launch_site *site) {
    const explain_token *at = tokens->at, *equals = &at[site->name - 1 - explain_is(&at[site->name - 1], "&")];
    for (int i = site->end_of_name; explain_is(equals, "=") && i < site->caller->to; i++)
        if (explain_same(&at[i], equals - 1) && is_triple(&at[i + 1], "<")) return i + 1;
    return site->end_of_name;
}

/* The first of the best: with --kernel's template arguments, and then with nothing unknown. */
bool explain_find_launch(const explain_unit *unit, explain_launch_site *site) {
    const explain_tokens *tokens = &unit->outline.tokens;
    const explain_token *at = tokens->at;
    int best = -1;
    *site = (explain_launch_site){0};
    EACH_DECLARATION(item, &unit->outline) {
        for (int i = item->body; i && i < item->to; i++) {
            if (!explain_same(&at[i], &at[unit->kernel->name])) continue;
            const bool has_arguments = explain_is(&at[i + 1], "<") && !is_triple(&at[i + 1], "<");
            explain_launch_site found = {item, i, has_arguments ? explain_skip(tokens, i + 1) : i + 1, 0, 0};
            found.chevrons = find_chevrons(tokens, &found);
            if (!is_triple(&at[found.chevrons], "<")) continue;
            for (int j = found.chevrons; j < item->to && !found.arguments; j++)
                if (is_triple(&at[j], ">") && explain_is(&at[j + 3], "(")) found.arguments = j + 3;
            if (!found.arguments) continue;
            const int merit = 2 * has_same_arguments(unit, &found) + can_follow(tokens, &found);
            if (merit > best) *site = found, best = merit;
        }
    }
    return site->caller;
}

int explain_slice(explain_unit *unit, const explain_launch_site *site, const explain_launch *launch, bool for_nvcc,
                  char *text, size_t size) {
    static slice all;
    const explain_tokens *tokens = &unit->outline.tokens;
    const bool needs_geometry = !launch->geometry.grid.x || !launch->geometry.block.x;
    const int end = needs_geometry ? end_of_geometry(tokens, site) : site->chevrons;
    all = (slice){.tokens = tokens, .has_toolkit = for_nvcc};
    for (const explain_argument *item = launch->arguments; item < launch->arguments + launch->argument_count; item++) {
        const int passed = explain_list_item(tokens, site->arguments, item->parameter);
        if (passed && explain_end_of_item(tokens, passed) == passed + 1)
            set_size(&all, passed, item->size, launch, text, size);
    }
    for (int i = site->caller->parameters; i < site->caller->body; i++)
        if (explain_is(&tokens->at[i + 1], ", ) ="))
            set_size(&all, i, explain_size_named(&tokens->at[i]), launch, text, size);

    const explain_token *unknown = &tokens->at[keep_statements(&all, site, end)];
    if (unknown > tokens->at)
        return cli_usage_error(
            "the file's launch depends on '%.*s' (line %d), which is not known; give --grid, --block and "
            "any template arguments",
            unknown->length, unknown->text, unknown->line);

    for (int i = 0; i < all.wanted_count; i++)
        if (is_wanted(&all, all.wanted[i])) explain_keep_named(&unit->outline, all.wanted[i], all.wanted[i] + 1, true);
    for (const statement *item = all.statements; item < all.statements + all.statement_count; item++) {
        if (!item->is_kept) continue;
        if (explain_find(tokens, item->type_from, item->type_to, "cudaDeviceProp")) {
            explain_append(text, size, "constexpr explain::device_properties %.*s; ", tokens->at[item->name].length,
                           tokens->at[item->name].text);
            continue;
        }
        explain_spell(tokens, item->type_from, item->type_to, text, size);
        explain_append(text, size, " ");
        explain_spell(tokens, item->from, item->to, text, size);
        explain_append(text, size, "; ");
    }
    explain_append(text, size, needs_geometry ? "explain::configure<dim3>(" : "(void)(0");
    explain_spell(tokens, site->chevrons + 3, end, text, size);
    explain_append(text, size, "); ");
    return CLI_DONE;
}
