// All that warplog knows of PyTorch's operators by name. It reaches the analysis as flags.
#include <warplog/detail/operators.h>

#include <string.h>

#include "base/list.h"
#include "base/memory.h"

#define FILLS                                                                                      \
    "fill_,zero_,normal_,uniform_,random_,bernoulli_,exponential_,cauchy_,log_normal_,geometric_," \
    "_foreach_zero_"
#define COPIES "copy_,_foreach_copy_"

static const struct {
    const char *names;
    warplog_u32 flags;
} flagged[] = {
    {FILLS "," COPIES, WARPLOG_OPERATION_OVERWRITES},
    {COPIES ",clone,_pin_memory,*_copy,*_copy_,cat,_chunk_cat,stack,repeat,flip,roll,constant_pad_"
            "nd,gather,"
            "index,index_select,index_put*,_index_put_impl_,scatter,scatter_,*_scatter,"
            "masked_fill*,masked_select,where,nan_to_num*,tri[lu],tri[lu]_,fsdp::*",
     WARPLOG_OPERATION_MOVES},
    {"c10d::*,c10d_functional::*,_c10d_functional*::*,symm_mem::*", WARPLOG_OPERATION_SENDS},
    {"mm,bmm,mv,dot,addmm,addmv,_addmm_activation,_scaled_mm,_grouped_mm,convolution,*_convolution",
     WARPLOG_OPERATION_PRODUCT},
    {"_local_scalar_dense", WARPLOG_OPERATION_RETURNS},
    {"_amp_foreach_non_finite_check_and_unscale_", WARPLOG_OPERATION_UNSCALES},
    {"_amp_update_scale_", WARPLOG_OPERATION_RESCALES}};

static const char unrecorded[] = "record_stream,resize_*,_resize_output*,set_,set_data,"
                                 "_efficientzerotensor,_assert*,profiler::*,inductor::*,warplog::*,"
                                 "prim::*,*::wait_tensor*,*::_wrap_tensor_autograd,c10d::*barrier*";

warplog_operator_kind warplog_detail_operator_kind(const char *name) {
    static const char prefix[] = "aten::";
    if (strncmp(name, prefix, strlen(prefix)) == 0) name += strlen(prefix);
    warplog_operator_kind kind = {
        .is_unrecorded = list_matches(unrecorded, name),
        .allocates = list_matches("empty*,new_empty*,_empty*,inductor::_alloc_from_pool", name),
        .takes_only_shapes =
            !strchr(name, ':') && list_matches("*_like,new_*,_new_zeros_with_same*", name),
        .may_pad_results = !strstr(name, "backward"),
        .also_updates =
            strstr(name, "batch_norm") && !strstr(name, "backward") && !strstr(name, "no_training")
                ? "running_*"
                : NULL};
    for (size_t i = 0; i < COUNT_OF(flagged); ++i)
        if (list_matches(flagged[i].names, name)) kind.flags |= flagged[i].flags;
    return kind;
}

bool warplog_detail_operator_updates(const warplog_operator_kind *kind, const char *argument) {
    return list_matches(kind->also_updates, argument);
}
