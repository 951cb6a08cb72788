/* Context switches for x86-64. swapcontext makes a system call each time, and is 50 times slower.
 */
#ifndef KG_TESTS_SIM_MACHINE_FIBER_H
#define KG_TESTS_SIM_MACHINE_FIBER_H

/* Saves the caller in *from, and resumes `to`. */
__attribute__((visibility("hidden"))) void sim_switch(void **from, void *to);

/* A context that calls `function`, which must not return, on the stack below `top`. */
void *sim_fiber(char *top, void (*function)(void));

#endif
