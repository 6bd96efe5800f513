/* Moves the present block between the caller's arrays and a port's buffer, and judges its values on the way. A value
 * that is wrong marks its row as bad, and may become the job's offence. */
#ifndef TB_TRANSFER_H
#define TB_TRANSFER_H

#include "call/strips.h"

/* Scattering leaves out the bad rows. */
void tb_transfer(tb_job *job, const tb_port_state *port, tb_move move);
/* Judges the rows that the back end gave. */
void tb_check_results(tb_job *job, const tb_port_state *port);

static inline const tb_bounds *tb_bounds_of(const tb_job *job, const tb_port_state *port) {
    const tb_bounds *bounds = &job->model->variables[port->port->variable].bounds;
    return port->port->role == TB_ROLE_VALUE && bounds->lowest ? bounds : NULL;
}

#endif
