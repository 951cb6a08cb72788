#include "tests/sim/machine/fiber.h"

enum { SAVED_REGISTERS = 6 };

__asm__(".pushsection .text\n"
        ".global sim_switch\n"
        ".hidden sim_switch\n"
        ".type sim_switch, @function\n"
        "sim_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection\n");

void *sim_fiber(char *top, void (*function)(void)) {
    void (**words)(void) = (void (**)(void))top;
    words[-1] = 0; /* stands for a return address, which keeps the stack aligned */
    words[-2] = function;
    return words - 2 - SAVED_REGISTERS;
}
