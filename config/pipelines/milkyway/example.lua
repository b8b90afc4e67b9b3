-- A made-up stripe with one stream. Its stars were drawn from this model.
stars = "example_stars.txt"
wedge = 15

background = {epsilon = 0.99, q = 0.6, r0 = 12}

streams = {
  {epsilon = -0.5, mu = 190, r = 20, theta = 1.2, phi = 0.4, sigma = 2.5},
}

area = {
  {r_min = 16, r_max = 22.5, r_steps = 26, mu_min = 140, mu_max = 230, mu_steps = 45,
   nu_min = -1.25, nu_max = 1.25, nu_steps = 4},
}
