/* The entry point. The work is cut into jobs, of which each part takes a stretch. */
ENTRY void SCOPED(kgen_multiply)(ARGS, int part, int parts) {
    kg_int end = PARTS == 1 ? JOBS : share_start(JOBS, part + 1, PARTS);
    for (kg_int i = PARTS == 1 ? 0 : share_start(JOBS, part, PARTS); i < end; i++) {
        struct job job = {.batch = i, .m_end = M_SIZE, .n_end = N_SIZE, .k_end = K_SIZE};
        if (SPLIT_N > 1) {
            job.n = KG_MOD(job.batch, SPLIT_N) * SHARE_N;
            job.n_end = least(job.n + SHARE_N, N_SIZE);
            job.batch = KG_DIV(job.batch, SPLIT_N);
        }
        if (SPLIT_M > 1) {
            job.m = KG_MOD(job.batch, SPLIT_M) * SHARE_M;
            job.m_end = least(job.m + SHARE_M, M_SIZE);
            job.batch = KG_DIV(job.batch, SPLIT_M);
        }
        if (SPLIT_K > 1) {
            job.slice = KG_MOD(job.batch, SPLIT_K);
            job.k = job.slice * SHARE_K;
            job.k_end = least(job.k + SHARE_K, K_SIZE);
            job.batch = KG_DIV(job.batch, SPLIT_K);
        }
        SCOPED(run_job)(args, job, part);
    }
}
