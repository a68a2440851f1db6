SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.hopgate_meta (
    schema_version integer NOT NULL,
    revocations_version bigint NOT NULL
);
CREATE TABLE public.hopgate_proofs (
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL
);
CREATE TABLE public.hopgate_replicas (
    id text NOT NULL,
    seen bigint NOT NULL,
    heard_at timestamp with time zone NOT NULL
);
CREATE TABLE public.hopgate_revocations (
    id text NOT NULL,
    version bigint NOT NULL,
    client text NOT NULL,
    body text
);
CREATE TABLE public.hopgate_totals (
    id text NOT NULL COLLATE pg_catalog."C",
    spent text NOT NULL,
    expires_at double precision NOT NULL
);
INSERT INTO public.hopgate_meta VALUES (1, 3);
INSERT INTO public.hopgate_revocations VALUES ('ac0323dc-fb84-444f-a088-fd4b962ac5a3', 1, 'admin', '{"id":"ac0323dc-fb84-444f-a088-fd4b962ac5a3","epoch":1799079613,"client":"admin","grantee":"spiffe://acme.example/agent-ed88ea50"}');
INSERT INTO public.hopgate_revocations VALUES ('3bac6c09-ec0d-4fc2-bee9-7fcccf744799', 3, 'admin', NULL);
INSERT INTO public.hopgate_totals VALUES ('yAwcMwErDzG0pUAkVShS8EvmqqWNp2gp7kkIx3KgBqs', '40', 4102444800);
ALTER TABLE ONLY public.hopgate_proofs
    ADD CONSTRAINT hopgate_proofs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hopgate_replicas
    ADD CONSTRAINT hopgate_replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hopgate_revocations
    ADD CONSTRAINT hopgate_revocations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hopgate_revocations
    ADD CONSTRAINT hopgate_revocations_version_key UNIQUE (version);
ALTER TABLE ONLY public.hopgate_totals
    ADD CONSTRAINT hopgate_totals_pkey PRIMARY KEY (id);
CREATE INDEX hopgate_proofs_expires_at_idx ON public.hopgate_proofs USING btree (expires_at);
CREATE INDEX hopgate_revocations_client_idx ON public.hopgate_revocations USING btree (client) WHERE (body IS NOT NULL);
CREATE INDEX hopgate_totals_expires_at_idx ON public.hopgate_totals USING btree (expires_at);
