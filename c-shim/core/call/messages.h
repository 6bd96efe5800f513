/* Says which argument, and which of its elements, a refusal is about. */
#ifndef TB_MESSAGES_H
#define TB_MESSAGES_H

#include "call/job.h"

/* Puts "the tangent of 'T' " before the last message, and returns `status`. */
tb_status tb_name_argument(const tb_loaded *model, tb_role role, size_t field, size_t output_field, tb_status status);
/* Refuses the call for the job's offence, which is in the present block. */
tb_status tb_refuse_offence(const tb_job *job);

#endif
