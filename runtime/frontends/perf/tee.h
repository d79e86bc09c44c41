/* Lets both perf and its plugin read the pipe on standard input. */
#ifndef FRONTENDS_PERF_TEE_H
#define FRONTENDS_PERF_TEE_H

/* Gives the path of the plugin's copy, or NULL with errno set. */
char *tee_start(void);
/* Does nothing unless it has started. */
void tee_stop(void);

#endif
