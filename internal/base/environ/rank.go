package environ

// RankVariables are set by torchrun, Open MPI, MPICH and Slurm. The launcher
// nearest the program comes first.
var RankVariables = []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}

// Rank returns the process's rank in a distributed job, or "".
func Rank(env []string) string {
	for _, name := range RankVariables {
		if value := Get(env, name); value != "" {
			return value
		}
	}
	return ""
}
