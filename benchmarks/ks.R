# The peer's side of functionals.py: Rscript ks.R POINTS.csv OUT.json
suppressPackageStartupMessages(library(ks))
paths <- commandArgs(trailingOnly = TRUE)
percent <- c(25, 50, 75, 90)

timed <- function(job, runs = 3) {
  seconds <- numeric(runs)
  for (run in 1:runs) seconds[run] <- system.time(value <- job())[["elapsed"]]
  list(value = unname(value), seconds = median(seconds))
}

answers <- function(x, starts) {
  covariance <- timed(function() Hpi(x))
  H <- covariance$value
  # approx = 2 integrates the estimate. The default takes quantiles of its values at the data.
  level <- function(...) {
    contourLevels(kde(x, H = H, compute.cont = FALSE, ...), cont = percent, approx = 2)
  }
  modes <- function(...) as.matrix(kms(x, y = starts, H = H, merge = FALSE, ...)$mode)
  list(
    covariance = covariance,
    level = timed(level),
    fine_level = timed(function() level(gridsize = c(601, 601))),
    modes = timed(modes, runs = 1),
    # By default it stops early, and averages maxima that lie close together.
    fine_modes = if (identical(x, starts)) unname(modes(tol.iter = 1e-6, tol.clust = 1e-3))
  )
}

geyser <- unname(as.matrix(faithful))
points <- unname(as.matrix(read.csv(paths[1], header = FALSE)))
results <- list(
  version = as.character(packageVersion("ks")),
  geyser = geyser,
  faithful = answers(geyser, geyser),
  # From every point, as by default, mean shift would take hours.
  large = answers(points, points[1:10, ])
)
jsonlite::write_json(results, paths[2], digits = NA, null = "null", auto_unbox = TRUE)
