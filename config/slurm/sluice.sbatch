#!/usr/bin/env bash
# Searches files on a cluster, and goes on from its checkpoint in as many allocations as that takes.
#
#   sbatch sluice.sbatch PIPELINE.yaml --input FILE...
#
# sluice-farm must be on the PATH. Results go to sluice-JOB.jsonl, in the folder that it is submitted from.
#
#SBATCH --job-name=sluice
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

job=sluice-$SLURM_JOB_ID
# The signal stops the ranks two minutes before the limit, with status 0.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
  sluice-farm run "$@" --output "$job.jsonl" --report "$job.json" --checkpoint "$job.checkpoint"

if grep -q '"stopped": true' "$job.json"; then
  scontrol requeue "$SLURM_JOB_ID"
fi
