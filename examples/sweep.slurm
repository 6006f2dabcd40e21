#!/bin/bash
# One process for each GPU, on two nodes. The run folder must be on a disk that all nodes share.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@120

out=runs/large-sweep
if [ -e "$out/config.json" ]; then
  srun jaxmsg resume "$out" --distributed
else
  srun jaxmsg train reaching-goals --seeds 256 --sweep game.goal_reward=0,5,20 --out "$out" --distributed
fi
