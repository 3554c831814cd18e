// Following NaNs and infinities through PyTorch's operators, by the rules of docs/pytorch.md.
#ifndef WARPLOG_ANALYSIS_OPERATORS_H
#define WARPLOG_ANALYSIS_OPERATORS_H

#include "analysis/check/tracker.h"

// The first operator makes the follower. The other functions take NULL.
struct operator_follower;
void operators_follow(struct operator_follower **kept, tracker *t, step *s);

// The second adds the findings to the check. The first comes before a pass over later records.
void operators_resume(struct operator_follower *f);
void operators_conclude(struct operator_follower *f);

void operators_free(struct operator_follower *f);

// In shapes.c. Gives each finding's tensor the shape in which its call returned it.
void find_shapes(checker *c);

#endif
