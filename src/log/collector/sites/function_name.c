// Finds the name in a signature, and puts the template arguments where C++ would write them.
#include "function_name.h"

#include <ctype.h>
#include <string.h>
#include <warplog/detail/description.h>

#include "base/text.h"

enum { MAX_BINDINGS = 256 };

typedef struct text_range {
    const char *start, *end;
} text_range;

// "int N = 3" gives the parameter N the argument 3.
typedef struct binding {
    text_range parameter, argument;
    bool is_placed;
} binding;

typedef struct binding_list {
    binding items[MAX_BINDINGS];
    size_t count;
} binding_list;

static size_t length_of(text_range range) {
    return (size_t)(range.end - range.start);
}

static bool is_word_letter(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// The first of `stops` that is outside all brackets, or the text's end.
static const char *find_outside(const char *at, const char *stops) {
    for (int depth = 0, parentheses = 0; *at; ++at) {
        if (depth + parentheses <= 0 && strchr(stops, *at)) break;
        parentheses += (*at == '(') - (*at == ')');
        if (starts_with(at, "->"))
            at += 1;
        else if (parentheses <= 0) // inside them, '<' may be a comparison
            depth += (strchr("<[{", *at) != NULL) - (strchr(">]}", *at) != NULL);
    }
    return at;
}

// The name is the last word before the parameters. For a lambda or a local class, that is the name
// of the function around it. It is empty if the text ends first.
static text_range find_name(const char *signature) {
    text_range name = {signature, signature};
    while (*(name.end = find_outside(name.end, " (o"))) {
        const char *at = name.end;
        if (starts_with(at, "operator") && !is_word_letter(at[8]) &&
            (at == signature || !is_word_letter(at[-1]))) {
            at += strlen("operator");
            name.end = *at == ' ' ? find_outside(at, "(") : strchrnul(at + (*at == '('), '(');
            break;
        }
        if (*at == 'o') {
            name.end += 1;
        } else if (*at == ' ' || starts_with(at, "(*") || starts_with(at, "(&")) {
            name.start = name.end = at + 1 + strspn(at + 1, "*& ");
        } else if (starts_with(at, "(anonymous ") || starts_with(name.start, "decltype(")) {
            name.end = find_outside(at + 1, ")");
            name.end += *name.end != 0;
        } else {
            break;
        }
    }
    return *name.end ? name : (text_range){signature, signature};
}

// The '<' that belongs to the '>' before `end`, or NULL.
static const char *find_opening(const char *start, const char *end) {
    for (int depth = 0; end-- > start;) {
        depth += (*end == '>') - (*end == '<');
        if (depth <= 0) return *end == '<' && !depth ? end : NULL;
    }
    return NULL;
}

// g++ 10 gives a template no parameters, and puts a class's arguments after its member. So the name
// ends before them. It is empty for any other signature.
static text_range find_name_before_arguments(const char *signature) {
    const char *end = strstr(signature, "::warplog_this_site]"), *open;
    for (; end && (open = find_opening(signature, end)); end = open - 2) {
        if (!starts_with(open, "<lambda"))
            return (text_range){signature, open - (open > signature && open[-1] == ' ')};
        if (open - signature < 2) break;
    }
    return (text_range){signature, signature};
}

// From what follows the name. False if the list is cut short.
static bool read_bindings(const char *at, binding_list *list) {
    at = find_outside(at, "[");
    if (!*at) return true;
    at += starts_with(at, "[with ") ? strlen("[with ") : 1;
    while (*at && *at != ']' && list->count < MAX_BINDINGS) {
        const char *equals = find_outside(at, "=;,]"), *end = find_outside(at, ";,]");
        if (starts_with(equals, "= ") && equals > at) {
            binding *item = &list->items[list->count++];
            *item = (binding){{equals - 1, equals - 1}, {equals + 2, end}, false};
            while (item->parameter.start > at && is_word_letter(item->parameter.start[-1]))
                item->parameter.start -= 1;
        }
        at = end + strspn(end, ";, ");
    }
    return *at == ']';
}

// clang and g++ bracket a pack, and clang and nvcc give a number the suffix of its type.
static void put_argument(warplog_text *text, text_range argument) {
    if (length_of(argument) >= 2 && ((*argument.start == '{' && argument.end[-1] == '}') ||
                                     (*argument.start == '<' && argument.end[-1] == '>' &&
                                      !starts_with(argument.start, "<unnamed>"))))
        argument = (text_range){argument.start + 1, argument.end - 1};
    if (length_of(argument) && (isdigit((unsigned char)*argument.start) || *argument.start == '-'))
        while (argument.end[-1] == 'U' || argument.end[-1] == 'L') argument.end -= 1;
    if (length_of(argument) == strlen("__nv_bool") && starts_with(argument.start, "__nv_bool"))
        argument.start += strlen("__nv_");
    warplog_append(text, argument.start, length_of(argument));
}

// Appends the arguments of a parameter, of which a pack has several. False if it is none.
static bool put_arguments_of(warplog_text *text, binding_list *list, text_range word) {
    bool found = false;
    for (binding *item = list->items; item < list->items + list->count; ++item) {
        if (length_of(item->parameter) != length_of(word) ||
            memcmp(item->parameter.start, word.start, length_of(word)) != 0)
            continue;
        if (found) put(text, ", ");
        put_argument(text, item->argument);
        found = item->is_placed = true;
    }
    return found;
}

// clang has put a class's arguments in the name already, and lists them first.
static void mark_placed_by_clang(binding_list *list, text_range name) {
    const char *at = name.start;
    for (binding *item = list->items; item < list->items + list->count; ++item) {
        warplog_text argument = {0};
        put_argument(&argument, item->argument);
        const char *open = memchr(name.start, '<', length_of(name));
        if (open && at < open) at = open;
        at = open ? memmem(at, (size_t)(name.end - at), warplog_text_terminate(&argument),
                           argument.length)
                  : NULL;
        item->is_placed = at;
        at = at ? at + argument.length : NULL;
        text_free(&argument);
        if (!at) return;
    }
}

static void put_name(warplog_text *text, text_range name, binding_list *list) {
    static const char *const anonymous[] = {
        "{anonymous}::", "<unnamed>::", "(anonymous namespace)::"};
    for (const char *at = name.start; at < name.end;) {
        text_range word = {at, at};
        for (size_t i = 0; i < sizeof anonymous / sizeof *anonymous; ++i)
            if (starts_with(at, anonymous[i])) at += strlen(anonymous[i]);
        if (at > word.start) continue;
        while (word.end < name.end && is_word_letter(*word.end)) word.end += 1;
        word.end += word.end == at;
        at = word.end;
        if (!is_word_letter(*word.start) || !put_arguments_of(text, list, word))
            warplog_append(text, word.start, length_of(word));
        else if (starts_with(at + (*at == ' '), "..."))
            at += (*at == ' ') + strlen("...");
    }
}

void put_function_name(warplog_text *text, const char *signature) {
    // nvcc tells nothing of the function around a lambda.
    if (starts_with(signature, "lambda [")) signature = "lambda";
    binding_list list = {.count = 0};
    text_range name = find_name_before_arguments(signature);
    if (length_of(name)) {
        put_name(text, name, &list);
        return;
    }
    name = find_name(signature);
    bool is_whole = length_of(name) ? read_bindings(name.end, &list) : true;
    bool may_be_cut = strlen(signature) >= WARPLOG_FUNCTION_MAX_BYTES;
    if (!length_of(name)) {
        // Such a lambda is outside all functions.
        if (!may_be_cut && strstr(signature, "<lambda")) signature = "lambda";
        put_format(text, may_be_cut ? "%.*s..." : "%.*s", WARPLOG_FUNCTION_MAX_BYTES - 3,
                   signature);
        return;
    }
    // A generic lambda's arguments are not those of the function around it.
    if (starts_with(find_outside(name.end + 1, ")"), ")::")) list.count = 0;
    binding_list none = {.count = 0};
    bool is_clangs = !strstr(name.end, "[with ");
    if (is_clangs) mark_placed_by_clang(&list, name);
    put_name(text, name, is_clangs ? &none : &list);
    // g++ 9 lists typedefs too, and nothing tells them from the function's own arguments.
    if (strstr(name.end, "]::")) return;
    const char *separator = "<";
    for (binding *item = list.items; item < list.items + list.count; ++item) {
        if (item->is_placed || (length_of(item->argument) == 2 && *item->argument.start == '<'))
            continue;
        put(text, separator);
        put_argument(text, item->argument);
        separator = ", ";
    }
    if (*separator == ',') put(text, is_whole ? ">" : "...");
}
