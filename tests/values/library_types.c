// The types of C++'s libraries log as they stand, and each record names its function.
#include "library_types.h"

#include <string.h>
#include <support/shell.h>

#ifdef NEEDS_GPU
static const bool on_gpu = true;
#else
static const bool on_gpu = false;
#endif

#if defined(NEEDS_GPU) || defined(__clang__) || __GNUC__ >= 11
static const bool spells_templates = true;
#else
static const bool spells_templates = false;
#endif

static int write_log(void **state) {
    if (scratch_enter(state) || warplog_open(&(warplog_options){.out = "run.wlog"})) return 1;
    log_library_samples(on_gpu);
    return warplog_close();
}

// With ' for ", which keeps what is expected readable.
static const char *json_of(const char *event) {
    return shell("logdump cat --json --event %s run.wlog | tr '\"' \"'\"", event).out;
}

#define assert_fields(event, fields) assert_contains(json_of(event), "'fields':{" fields)
#define assert_function(event, name) assert_contains(json_of(event), "'function':'" name "'")

static void arrays_are_arrays(void **state) {
    (void)state;
    assert_fields(
        "array",
        "'array':[1,2,3],'nested':[[1,2],[3,4]],'standard':[5,6],'text':'hi','large':[0,0,");
    assert_contains(json_of("array"), ",0,3]}");
}

static void a_tile_of_floats_is_whole(void **state) {
    (void)state;
    assert_fields("tile", "'tile':[[0,3,6,");
    assert_contains(json_of("tile"), ",117],[120,");
    assert_contains(json_of("tile"), ",237]],'text':'between','again':[[0,3,");
    assert_contains(json_of("tile"), ",234,237]]}");
}

#define PAIR "{'first':1,'second':2.5}"
#define TUPLE "{'0':1,'1':2.5,'2':3}"

static void pairs_and_tuples_are_structs(void **state) {
    (void)state;
    assert_fields("pair", "'pair':" PAIR ",'pairs':[" PAIR "]}");
    assert_fields("tuple", "'tuple':" TUPLE ",'deep':{'0':{'0':7},'1':[1,2,3],'2':" PAIR "},"
                           "'holding':{'first':1,'second':{'0':2}},'tied':{'0':3,'1':[1,2,3]}}");
    assert_fields("tuples",
                  "'tuples':[" TUPLE ",{'0':4,'1':5,'2':6}],'last':[{'0':4,'1':5,'2':6}]}");
    assert_contains(shell("logdump cat --where 'tuple.1 == 2.5' run.wlog").out, "deep=");
}

static void a_span_gives_its_elements(void **state) {
    (void)state;
    if (!has_span) skip();
    assert_fields("span", "'span':[1,2],'fixed':[1,2,3],'empty':[]}");
}

static void complex_numbers_have_two_components(void **state) {
    (void)state;
    assert_fields("complex", "'z':[1,-2]}");
    if (has_thrust) assert_fields("thrust", "'z':[3,4]}");
}

static void a_template_is_described_for_all_its_instances(void **state) {
    (void)state;
    assert_fields("described", "'a':{'v':[1,2]},'b':{'v':[3]},'c':{'ends':[{'v':[4]},{'v':[5]}],'"
                               "tags':[6,7]},'d':{'id':9}}");
}

static void fp4_reads_as_numbers_packed_or_not(void **state) {
    (void)state;
    if (!has_fp4) skip();
    assert_fields("fp4", "'all':[0,0.5,1,1.5,2,3,4,6,-0.0,-0.5,-1,-1.5,-2,-3,-4,-6],'two':[0.5,-6],"
                         "'four':[1,2,3,4],'some':[[0,1],[0.5,1],[1,1]],'packed':[[0,1],[0.5,1],");
    assert_contains(json_of("fp4"), "[4,1],[6,1]]}}");
    assert_contains(shell("logdump stats --json --event fp4 --fields all run.wlog").out,
                    "\"min\":-6,\"max\":6");
}

static void host_code_logs_long_double(void **state) {
    (void)state;
    assert_fields("host", "'wide':0.1,'tuple':{'0':1,'1':0.1}}");
    assert_contains(shell("logdump info --types --event host run.wlog").out, "long double");
}

static void a_record_names_its_function_with_its_template_arguments(void **state) {
    (void)state;
    assert_function("plain", "log_functions");
    if (!spells_templates) {
        assert_function("template", "scale");
        assert_contains(json_of("member"), "'function':'shapes::solver<");
        assert_contains(json_of("member"), ">::step'");
        assert_contains(json_of("operator"), ">::operator<'");
        return;
    }
    assert_function("template", "scale<float, 4, true>");
    assert_function("template", "scale<double, 2, false>");
    assert_function("member", "shapes::solver<float, 3>::step<int, char, double>");
    assert_function("operator", "shapes::solver<float, 3>::operator<");
}

static void a_function_is_chosen_with_or_without_its_arguments(void **state) {
    (void)state;
#define EVENTS(glob) shell("logdump --function '" glob "' run.wlog | awk '{ print $3 }' | uniq").out
    assert_string_equal(EVENTS("scale"), "template\n");
    assert_string_equal(EVENTS("step,operator<"), "member\noperator\n");
    assert_contains(shell("logdump --function log_function run.wlog").err, "log_functions");
    assert_string_equal(EVENTS("shapes::solver::step"), "member\n");
    if (!spells_templates) skip();
    const char *rows = shell("logdump export --format csv --function 'scale<double*' run.wlog").out;
    assert_contains(rows, ",\"scale<double, 2, false>\",");
    assert_null(strstr(rows, "float"));
}

static void printf_takes_a_pack_and_a_template_with_commas(void **state) {
    (void)state;
    assert_contains(json_of("printf"), "'message':'pack 1 2.5 three\\n'");
    assert_contains(json_of("printf"), "'message':'commas 3\\n'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_arrays),
        cmocka_unit_test(a_tile_of_floats_is_whole),
        cmocka_unit_test(pairs_and_tuples_are_structs),
        cmocka_unit_test(a_span_gives_its_elements),
        cmocka_unit_test(complex_numbers_have_two_components),
        cmocka_unit_test(a_template_is_described_for_all_its_instances),
        cmocka_unit_test(fp4_reads_as_numbers_packed_or_not),
        cmocka_unit_test(host_code_logs_long_double),
        cmocka_unit_test(a_record_names_its_function_with_its_template_arguments),
        cmocka_unit_test(a_function_is_chosen_with_or_without_its_arguments),
        cmocka_unit_test(printf_takes_a_pack_and_a_template_with_commas)};
    if (on_gpu && !has_gpu()) return EXIT_SKIPPED;
    return cmocka_run_group_tests(tests, write_log, scratch_leave);
}
