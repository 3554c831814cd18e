// The preprocessor machinery behind the logging macros: walking arguments, and wrappers.
#ifndef WARPLOG_DETAIL_PREPROCESSOR_H
#define WARPLOG_DETAIL_PREPROCESSOR_H

#define WARPLOG_DETAIL_JOIN(a, b) WARPLOG_DETAIL_JOIN_NOW(a, b)
#define WARPLOG_DETAIL_JOIN_NOW(a, b) a##b
#define WARPLOG_DETAIL_OPEN(...) __VA_ARGS__
#define WARPLOG_DETAIL_CALL_ON(macro, ...) macro(__VA_ARGS__)
#define WARPLOG_DETAIL_HEAD(...) WARPLOG_DETAIL_HEAD_OF(__VA_ARGS__, ~)
#define WARPLOG_DETAIL_HEAD_OF(head, ...) head
// What follows the head, with a comma before each.
#define WARPLOG_DETAIL_TAIL(...) \
    WARPLOG_DETAIL_EACH_WITH(WARPLOG_DETAIL_AFTER_COMMA, ~, __VA_ARGS__)
#define WARPLOG_DETAIL_AFTER_COMMA(context, id, x) , x
#define WARPLOG_DETAIL_QUOTE(x) WARPLOG_DETAIL_QUOTE_NOW(x)
#define WARPLOG_DETAIL_QUOTE_NOW(x) #x

// Every value comes down to five parts: a form, a name ("" for the argument's own text), a struct's
// type, an expression and a count. The forms are value, array, struct and structs. A wrapper is
// those parts in parentheses, padded to more commas than any expression has.
#define WARPLOG_DETAIL_WRAPPER(...) (__VA_ARGS__, ~, ~, ~, ~, ~, ~, ~, warplog_wrapped)
#define WARPLOG_DETAIL_THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) m
#define WARPLOG_DETAIL_SORT_OF(...)                                                       \
    WARPLOG_DETAIL_THIRTEENTH(__VA_ARGS__, warplog_plain, warplog_plain, warplog_plain,   \
                              warplog_plain, warplog_plain, warplog_plain, warplog_plain, \
                              warplog_plain, warplog_plain, warplog_plain, warplog_plain, \
                              warplog_plain, ~)
#define WARPLOG_DETAIL_FIVE(form, name, type, value, count, ...) form, name, type, value, count
#define WARPLOG_DETAIL_PARTS_warplog_wrapped(name, x) WARPLOG_DETAIL_FIVE x
#define WARPLOG_DETAIL_PARTS_warplog_plain(name, x) warplog_value_form, name, ~, x, 0
#define WARPLOG_DETAIL_PARTS(name, x)                                                         \
    WARPLOG_DETAIL_JOIN(WARPLOG_DETAIL_PARTS_, WARPLOG_DETAIL_SORT_OF(WARPLOG_DETAIL_OPEN x)) \
    (name, x)

#define WARPLOG_DETAIL_ARRAY(name, pointer, count) \
    WARPLOG_DETAIL_WRAPPER(warplog_array_form, name, ~, pointer, count)
#define WARPLOG_DETAIL_AS(name, x) \
    WARPLOG_DETAIL_CALL_ON(WARPLOG_DETAIL_RENAME, name, WARPLOG_DETAIL_PARTS("", x))
#define WARPLOG_DETAIL_RENAME(name, form, old_name, ...) \
    WARPLOG_DETAIL_WRAPPER(form, name, __VA_ARGS__)
#define WARPLOG_DETAIL_STRUCT(name, type, x) \
    WARPLOG_DETAIL_CALL_ON(WARPLOG_DETAIL_RETYPE, type, WARPLOG_DETAIL_PARTS(name, x))
#define WARPLOG_DETAIL_RETYPE(type, form, name, old_type, ...) \
    WARPLOG_DETAIL_WRAPPER(WARPLOG_DETAIL_STRUCT_OF_##form, name, type, __VA_ARGS__)
#define WARPLOG_DETAIL_STRUCT_OF_warplog_value_form warplog_struct_form
#define WARPLOG_DETAIL_STRUCT_OF_warplog_array_form warplog_structs_form

// Calls f(id, form, name, type, value, count) for each argument after the head; ids count down
// to 1. Having a head makes a site with no values legal in pedantic C11.
#define WARPLOG_DETAIL_EACH(f, ...) \
    WARPLOG_DETAIL_EACH_WITH(WARPLOG_DETAIL_ON_VALUE, f, __VA_ARGS__)
#define WARPLOG_DETAIL_ON_VALUE(f, id, x) WARPLOG_DETAIL_CALL_ON(f, id, WARPLOG_DETAIL_PARTS("", x))

// Calls f(context, id, x) in the same way.
#define WARPLOG_DETAIL_EACH_WITH(f, context, ...)                                \
    WARPLOG_DETAIL_JOIN(WARPLOG_DETAIL_EACH_, WARPLOG_DETAIL_COUNT(__VA_ARGS__)) \
    (f, context, __VA_ARGS__)

// clang-format off
#define WARPLOG_DETAIL_COUNT(...) WARPLOG_DETAIL_COUNT_AT(__VA_ARGS__, \
    MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, \
    MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, \
    MANY, 65, 64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, \
    44, 43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, \
    21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define WARPLOG_DETAIL_COUNT_AT( \
    _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, _19, _20, \
    _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, _33, _34, _35, _36, _37, _38, \
    _39, _40, _41, _42, _43, _44, _45, _46, _47, _48, _49, _50, _51, _52, _53, _54, _55, _56, \
    _57, _58, _59, _60, _61, _62, _63, _64, _65, _66, _67, _68, _69, _70, _71, _72, _73, _74, \
    _75, _76, _77, _78, _79, _80, _81, _82, _83, _84, _85, _86, _87, _88, _89, _90, _91, _92, \
    _93, _94, _95, _96, count, ...) count
#define WARPLOG_DETAIL_EACH_MANY(...) warplog_takes_at_most_64_values
#define WARPLOG_DETAIL_EACH_1(f, c, head)
#define WARPLOG_DETAIL_EACH_2(f, c, head, x) f(c, 1, x)
#define WARPLOG_DETAIL_EACH_3(f, c, h, x, ...) f(c, 2, x) WARPLOG_DETAIL_EACH_2(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_4(f, c, h, x, ...) f(c, 3, x) WARPLOG_DETAIL_EACH_3(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_5(f, c, h, x, ...) f(c, 4, x) WARPLOG_DETAIL_EACH_4(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_6(f, c, h, x, ...) f(c, 5, x) WARPLOG_DETAIL_EACH_5(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_7(f, c, h, x, ...) f(c, 6, x) WARPLOG_DETAIL_EACH_6(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_8(f, c, h, x, ...) f(c, 7, x) WARPLOG_DETAIL_EACH_7(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_9(f, c, h, x, ...) f(c, 8, x) WARPLOG_DETAIL_EACH_8(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_10(f, c, h, x, ...) f(c, 9, x) WARPLOG_DETAIL_EACH_9(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_11(f, c, h, x, ...) f(c, 10, x) WARPLOG_DETAIL_EACH_10(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_12(f, c, h, x, ...) f(c, 11, x) WARPLOG_DETAIL_EACH_11(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_13(f, c, h, x, ...) f(c, 12, x) WARPLOG_DETAIL_EACH_12(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_14(f, c, h, x, ...) f(c, 13, x) WARPLOG_DETAIL_EACH_13(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_15(f, c, h, x, ...) f(c, 14, x) WARPLOG_DETAIL_EACH_14(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_16(f, c, h, x, ...) f(c, 15, x) WARPLOG_DETAIL_EACH_15(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_17(f, c, h, x, ...) f(c, 16, x) WARPLOG_DETAIL_EACH_16(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_18(f, c, h, x, ...) f(c, 17, x) WARPLOG_DETAIL_EACH_17(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_19(f, c, h, x, ...) f(c, 18, x) WARPLOG_DETAIL_EACH_18(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_20(f, c, h, x, ...) f(c, 19, x) WARPLOG_DETAIL_EACH_19(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_21(f, c, h, x, ...) f(c, 20, x) WARPLOG_DETAIL_EACH_20(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_22(f, c, h, x, ...) f(c, 21, x) WARPLOG_DETAIL_EACH_21(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_23(f, c, h, x, ...) f(c, 22, x) WARPLOG_DETAIL_EACH_22(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_24(f, c, h, x, ...) f(c, 23, x) WARPLOG_DETAIL_EACH_23(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_25(f, c, h, x, ...) f(c, 24, x) WARPLOG_DETAIL_EACH_24(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_26(f, c, h, x, ...) f(c, 25, x) WARPLOG_DETAIL_EACH_25(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_27(f, c, h, x, ...) f(c, 26, x) WARPLOG_DETAIL_EACH_26(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_28(f, c, h, x, ...) f(c, 27, x) WARPLOG_DETAIL_EACH_27(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_29(f, c, h, x, ...) f(c, 28, x) WARPLOG_DETAIL_EACH_28(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_30(f, c, h, x, ...) f(c, 29, x) WARPLOG_DETAIL_EACH_29(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_31(f, c, h, x, ...) f(c, 30, x) WARPLOG_DETAIL_EACH_30(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_32(f, c, h, x, ...) f(c, 31, x) WARPLOG_DETAIL_EACH_31(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_33(f, c, h, x, ...) f(c, 32, x) WARPLOG_DETAIL_EACH_32(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_34(f, c, h, x, ...) f(c, 33, x) WARPLOG_DETAIL_EACH_33(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_35(f, c, h, x, ...) f(c, 34, x) WARPLOG_DETAIL_EACH_34(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_36(f, c, h, x, ...) f(c, 35, x) WARPLOG_DETAIL_EACH_35(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_37(f, c, h, x, ...) f(c, 36, x) WARPLOG_DETAIL_EACH_36(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_38(f, c, h, x, ...) f(c, 37, x) WARPLOG_DETAIL_EACH_37(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_39(f, c, h, x, ...) f(c, 38, x) WARPLOG_DETAIL_EACH_38(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_40(f, c, h, x, ...) f(c, 39, x) WARPLOG_DETAIL_EACH_39(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_41(f, c, h, x, ...) f(c, 40, x) WARPLOG_DETAIL_EACH_40(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_42(f, c, h, x, ...) f(c, 41, x) WARPLOG_DETAIL_EACH_41(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_43(f, c, h, x, ...) f(c, 42, x) WARPLOG_DETAIL_EACH_42(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_44(f, c, h, x, ...) f(c, 43, x) WARPLOG_DETAIL_EACH_43(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_45(f, c, h, x, ...) f(c, 44, x) WARPLOG_DETAIL_EACH_44(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_46(f, c, h, x, ...) f(c, 45, x) WARPLOG_DETAIL_EACH_45(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_47(f, c, h, x, ...) f(c, 46, x) WARPLOG_DETAIL_EACH_46(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_48(f, c, h, x, ...) f(c, 47, x) WARPLOG_DETAIL_EACH_47(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_49(f, c, h, x, ...) f(c, 48, x) WARPLOG_DETAIL_EACH_48(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_50(f, c, h, x, ...) f(c, 49, x) WARPLOG_DETAIL_EACH_49(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_51(f, c, h, x, ...) f(c, 50, x) WARPLOG_DETAIL_EACH_50(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_52(f, c, h, x, ...) f(c, 51, x) WARPLOG_DETAIL_EACH_51(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_53(f, c, h, x, ...) f(c, 52, x) WARPLOG_DETAIL_EACH_52(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_54(f, c, h, x, ...) f(c, 53, x) WARPLOG_DETAIL_EACH_53(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_55(f, c, h, x, ...) f(c, 54, x) WARPLOG_DETAIL_EACH_54(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_56(f, c, h, x, ...) f(c, 55, x) WARPLOG_DETAIL_EACH_55(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_57(f, c, h, x, ...) f(c, 56, x) WARPLOG_DETAIL_EACH_56(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_58(f, c, h, x, ...) f(c, 57, x) WARPLOG_DETAIL_EACH_57(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_59(f, c, h, x, ...) f(c, 58, x) WARPLOG_DETAIL_EACH_58(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_60(f, c, h, x, ...) f(c, 59, x) WARPLOG_DETAIL_EACH_59(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_61(f, c, h, x, ...) f(c, 60, x) WARPLOG_DETAIL_EACH_60(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_62(f, c, h, x, ...) f(c, 61, x) WARPLOG_DETAIL_EACH_61(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_63(f, c, h, x, ...) f(c, 62, x) WARPLOG_DETAIL_EACH_62(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_64(f, c, h, x, ...) f(c, 63, x) WARPLOG_DETAIL_EACH_63(f, c, h, __VA_ARGS__)
#define WARPLOG_DETAIL_EACH_65(f, c, h, x, ...) f(c, 64, x) WARPLOG_DETAIL_EACH_64(f, c, h, __VA_ARGS__)
// clang-format on

#endif
