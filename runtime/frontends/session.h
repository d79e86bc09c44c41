/* What the command and the plugin for perf share of a run. */
#ifndef FRONTENDS_SESSION_H
#define FRONTENDS_SESSION_H

#include "runtime/frontends/arguments.h"

/* Makes the tracer, with its notices on standard error, and loads -r and the program. The tracer
 * must be freed, even after an error. */
int session_open(struct arguments *arguments, struct kl_tracer **tracer, struct kl_error *error);
/* Of a run that ended without an error. */
int session_status(const struct arguments *arguments, const struct kl_outcome *outcome);

#endif
