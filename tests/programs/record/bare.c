// Spins under each function of bare.S in turn.
#include "../../cases/burn.h"

typedef void relay(void (*callback)(void));
relay pushes_late, aligns_by_rbp, aligns_by_rbx, keeps_sp_on_stack, saves_by_move, ends_in_jump,
	only_a_label;

static KEEP void spin(void)
{
	BURN_MS(40);
}

int main(void)
{
	pushes_late(spin);
	aligns_by_rbp(spin);
	aligns_by_rbx(spin);
	keeps_sp_on_stack(spin);
	saves_by_move(spin);
	ends_in_jump(spin);
	only_a_label(spin);
	return 0;
}
