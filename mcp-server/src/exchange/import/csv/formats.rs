//! What each export calls its columns.

use std::sync::LazyLock;

use super::spellings::{
    ASANA, AZURE_DEVOPS, BUGZILLA, FRESHDESK_API, GITLAB, JIRA_HEADERS, LINEAR, REDMINE, SERVICENOW,
};
use crate::exchange::import::jira;
use crate::exchange::import::record::LinkKind;
use crate::exchange::import::vocabulary::{Codes, simplified};
use crate::types::choice;

choice! {
    pub enum Field {
        ExternalId = "external_id",
        OtherId = "other_id",
        Subject = "subject",
        Description = "description",
        Status = "status",
        StatusCategory = "status_category",
        Priority = "priority",
        Type = "type",
        Channel = "channel",
        CustomerName = "customer_name",
        CustomerEmail = "customer_email",
        CustomerAccount = "customer_id",
        AssigneeName = "assigned_to",
        AssigneeEmail = "assignee_email",
        AssigneeAccount = "assignee_id",
        CreatorName = "creator",
        CreatorAccount = "creator_id",
        Team = "team",
        Organization = "organization",
        Tags = "tags",
        CreatedAt = "created_at",
        UpdatedAt = "updated_at",
        ResolvedAt = "resolved_at",
        ClosedAt = "closed_at",
        StatusChangedAt = "status_changed_at",
        DueAt = "due_at",
        Project = "project",
        ProjectKey = "project_key",
        Sprint = "sprint",
        StoryPoints = "story_points",
        OriginalEstimate = "original_estimate",
        RemainingEstimate = "remaining_estimate",
        Environment = "environment",
        Comment = "comment",
        PublicComment = "public_comment",
        WorkLog = "work_log",
        Parent = "parent",
        RelatesTo = "relates_to",
        Blocks = "blocks",
        BlockedBy = "blocked_by",
        Duplicates = "duplicates",
        DuplicatedBy = "duplicated_by",
        Causes = "causes",
        CausedBy = "caused_by",
    }
}

impl Field {
    pub fn repeats(self) -> bool {
        use Field::*;
        matches!(self, Tags | Comment | PublicComment | WorkLog | ClosedAt | Sprint | StoryPoints)
            || matches!(self, RelatesTo | Blocks | BlockedBy | Duplicates | DuplicatedBy | Causes | CausedBy)
    }

    /// These only help to find the authors of comments and the targets of links.
    pub fn is_only_a_hint(self) -> bool {
        matches!(self, Self::OtherId | Self::CreatorName | Self::CreatorAccount)
    }

    /// Our field may hold less than the column says, so the column is kept too.
    pub fn is_also_custom(self) -> bool {
        use Field::*;
        self.is_only_a_hint()
            || matches!(self, Type | Channel | ClosedAt | StatusChangedAt | Project | ProjectKey | Sprint)
            || matches!(self, StoryPoints | OriginalEstimate | RemainingEstimate | Environment)
    }
}

pub const TIMES: [Field; 6] =
    [Field::CreatedAt, Field::UpdatedAt, Field::ResolvedAt, Field::ClosedAt, Field::StatusChangedAt, Field::DueAt];

/// Which spellings count. What release 0.1.0 made of a file says under which source and ids its tickets may be
/// stored, and which custom fields programs may be reading.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Released,
    Current,
}

/// Each field's headers, best first. Case, spaces, accents and punctuation do not matter.
pub type Table = &'static [(Field, &'static [&'static str])];

pub struct Format {
    pub name: &'static str,
    /// The default for `--source`.
    pub source: &'static str,
    /// As released, so never edited: a new spelling goes into `more_headers`.
    pub headers: Table,
    pub more_headers: Table,
    /// Sets of headers that only this helpdesk writes together.
    pub signs: &'static [&'static [&'static str]],
    /// Headers of no field, which still tell this export from the others.
    pub telltales: &'static [&'static str],
    /// What stands before and after the name in a custom field's header.
    pub custom_field_marks: &'static [(&'static str, &'static str)],
    /// What it writes in a cell that has no value.
    pub empty: &'static [&'static str],
    pub spaces_separate_tags: bool,
    /// The seconds that a bare number counts in an estimate.
    pub estimate_unit: Option<u32>,
    pub status_codes: Codes,
    pub priority_codes: Codes,
}

/// A tie goes to the first.
const FORMATS: &[Format] = &[
    PLAIN,
    JIRA,
    ZENDESK,
    FRESHDESK,
    GITLAB,
    LINEAR,
    SERVICENOW,
    REDMINE,
    BUGZILLA,
    AZURE_DEVOPS,
    ASANA,
    FRESHDESK_API,
];

impl Reading {
    pub fn formats(self) -> &'static [Format] {
        if self == Self::Released { &FORMATS[..4] } else { FORMATS }
    }

    /// `Region` for Jira's `Custom field (Region)` and Zendesk's `Region [list]`.
    pub fn custom_field(self, header: &str) -> Option<&str> {
        let more = if self == Self::Released { &[] } else { MORE_CUSTOM_FIELD_MARKS };
        let known = self.formats().iter().find_map(|format| between_marks(format.custom_field_marks, header));
        known.or_else(|| between_marks(more, header))
    }
}

#[rustfmt::skip]
const MORE_CUSTOM_FIELD_MARKS: &[(&str, &str)] = &[
    ("Champs personnalisés (", ")"), ("Champ personnalisé (", ")"), ("Benutzerdefinierte Felder (", ")"),
    ("Benutzerdefiniertes Feld (", ")"), ("Pole niestandardowe (", ")"), ("사용자정의 필드 (", ")"),
    ("Custom field（", "）"), ("Custom field （", "）"), ("自定义字段（", "）"), ("カスタムフィールド（", "）"),
];

pub const PLAIN: Format = Format {
    name: "plain CSV",
    source: "csv",
    headers: &[
        (Field::ExternalId, &["external_id", "id", "ticket_id"]),
        (Field::Subject, &["subject", "title", "ticket_subject"]),
        (Field::Description, &["description", "ticket_description"]),
        (Field::Status, &["status", "ticket_status"]),
        (Field::Priority, &["priority", "ticket_priority"]),
        (Field::Type, &["type"]),
        (Field::Channel, &["channel"]),
        (Field::CustomerName, &["customer_name", "customer"]),
        (Field::CustomerEmail, &["customer_email"]),
        (Field::CustomerAccount, &["customer_id"]),
        (Field::AssigneeName, &["assigned_to"]),
        (Field::AssigneeEmail, &["assignee_email"]),
        (Field::AssigneeAccount, &["assignee_id"]),
        (Field::Team, &["team"]),
        (Field::Organization, &["organization", "company"]),
        (Field::Tags, &["tags"]),
        (Field::CreatedAt, &["created_at"]),
        (Field::UpdatedAt, &["updated_at"]),
        (Field::ResolvedAt, &["resolved_at"]),
        (Field::DueAt, &["due_at"]),
        (Field::Comment, &["comment"]),
        (Field::PublicComment, &["public_comment"]),
    ],
    more_headers: &[],
    signs: &[],
    telltales: &[],
    custom_field_marks: &[],
    empty: &[],
    spaces_separate_tags: false,
    estimate_unit: None,
    status_codes: &[],
    priority_codes: &[],
};

pub const JIRA: Format = Format {
    name: "Jira CSV",
    source: "jira",
    headers: &[
        (Field::ExternalId, &["Issue key", "Work item key", "Clave de incidencia", "Key", "Clave"]),
        (Field::ExternalId, JIRA_NUMBER),
        (Field::OtherId, JIRA_NUMBER),
        (Field::Subject, &["Summary", "Resumen"]),
        (Field::Description, &["Description", "Descripción"]),
        (Field::Status, &["Status", "Estado"]),
        (Field::StatusCategory, &["Status Category", "Categoría de estado"]),
        (Field::Priority, &["Priority", "Prioridad"]),
        (Field::Type, &["Issue Type", "Work type", "Tipo de Incidencia"]),
        (Field::CustomerName, &["Reporter", "Informador"]),
        (Field::CustomerAccount, &["Reporter Id", "ID del informador"]),
        (Field::AssigneeName, &["Assignee", "Persona asignada", "Responsable"]),
        (Field::AssigneeAccount, &["Assignee Id", "ID de la persona asignada"]),
        (Field::CreatorName, &["Creator", "Creador"]),
        (Field::CreatorAccount, &["Creator Id", "ID del creador"]),
        (Field::Team, &["Team Name"]),
        (Field::Organization, &["Custom field (Organizations)", "Campo personalizado (Organizations)"]),
        (Field::Tags, &["Labels", "Etiquetas"]),
        (Field::CreatedAt, &["Created", "Creada", "Creado"]),
        (Field::UpdatedAt, &["Updated", "Actualizada", "Actualizado"]),
        (Field::ResolvedAt, &["Resolved", "Resuelta", "Resuelto"]),
        (Field::DueAt, &["Due date", "Fecha de vencimiento"]),
        (Field::Comment, &["Comment", "Comentario", "Comentar"]),
        (Field::WorkLog, &["Log Work", "Registrar Horas de Trabajo"]),
        (Field::Parent, &["Parent key", "Clave principal", "Parent", "Principal", "Parent id"]),
    ],
    more_headers: JIRA_HEADERS,
    signs: JIRA_SIGNS,
    estimate_unit: Some(1),
    telltales: &["Project key", "Clave del proyecto"],
    custom_field_marks: &[("Custom field (", ")"), ("Campo personalizado (", ")")],
    ..PLAIN
};

#[rustfmt::skip]
const JIRA_SIGNS: &[&[&str]] = &[
    &["Issue key"], &["Work item key"], &["Summary", "Key"], &["Summary", "Issue Type"], &["Summary", "Project key"],
    &["Clave de incidencia"], &["ID de la incidencia"], &["Resumen", "Clave"], &["Resumen", "Tipo de Incidencia"],
    &["Clé de ticket"], &["Résumé", "Clé"], &["Résumé", "Type de ticket"],
    &["Chave da item"], &["Chave do item"], &["Resumo", "Chave"], &["Resumo", "Tipo de item"], &["Chave do problema"],
    &["Vorgangsschlüssel"], &["Zusammenfassung", "Schlüssel"], &["Zusammenfassung", "Vorgangstyp"],
    &["Klucz zgłoszenia"], &["Podsumowanie", "Klucz"], &["Podsumowanie", "Typ zgłoszenia"], &["이슈 키"],
];

const JIRA_NUMBER: &[&str] = &["Issue id", "Work item id", "ID de la incidencia"];

const ZENDESK: Format = Format {
    name: "Zendesk CSV",
    source: "zendesk",
    headers: &[
        (Field::ExternalId, &["Id"]),
        (Field::Subject, &["Subject", "Ticket subject"]),
        (Field::Description, &["Description"]),
        (Field::Status, &["Status", "Ticket status"]),
        (Field::StatusCategory, &["Status category"]),
        (Field::Priority, &["Priority", "Ticket priority"]),
        (Field::Type, &["Ticket type"]),
        (Field::Channel, &["Via", "Ticket channel"]),
        (Field::CustomerName, &["Requester", "Requester name"]),
        (Field::CustomerEmail, &["Requester email"]),
        (Field::CustomerAccount, &["Requester id"]),
        (Field::AssigneeName, &["Assignee", "Assignee name"]),
        (Field::AssigneeEmail, &["Assignee email"]),
        (Field::AssigneeAccount, &["Assignee id"]),
        (Field::Team, &["Group", "Ticket group"]),
        (Field::Organization, &["Organization"]),
        (Field::Tags, &["Tags"]),
        (Field::CreatedAt, &["Created at", "Requested", "Request date"]),
        (Field::UpdatedAt, &["Updated at", "Updated"]),
        (Field::ResolvedAt, &["Solved at", "Solved"]),
        (Field::DueAt, &["Due date"]),
    ],
    telltales: &["Summation column", "Submitter", "Requester domain", "Initially assigned at", "Group stations"],
    custom_field_marks: &[("", " [list]"), ("", " [txt]"), ("", " [flag]"), ("", " [int]"), ("", " [dec]")],
    empty: &["-", "'-"],
    spaces_separate_tags: true,
    signs: &[
        &["Summation column"],
        &["Requester domain"],
        &["Initially assigned at"],
        &["Group stations"],
        &["Solved at"],
        &["Id", "Requester", "Via"],
        &["Id", "Requester", "Requested"],
        &["Id", "Requester", "Group", "Ticket type"],
    ],
    ..PLAIN
};

const FRESHDESK: Format = Format {
    name: "Freshdesk CSV",
    source: "freshdesk",
    headers: &[
        (Field::ExternalId, &["Ticket ID"]),
        (Field::Subject, &["Subject"]),
        (Field::Description, &["Description"]),
        (Field::Status, &["Status"]),
        (Field::Priority, &["Priority"]),
        (Field::Type, &["Type"]),
        (Field::Channel, &["Source"]),
        (Field::CustomerName, &["Full name", "Requester Name"]),
        (Field::CustomerEmail, &["Requester Email", "Email"]),
        (Field::CustomerAccount, &["Contact ID"]),
        (Field::AssigneeName, &["Agent"]),
        (Field::Team, &["Group"]),
        (Field::Organization, &["Company Name"]),
        (Field::Tags, &["Tags"]),
        (Field::CreatedAt, &["Created time"]),
        (Field::UpdatedAt, &["Last update time", "Last Updated Time"]),
        (Field::ResolvedAt, &["Resolved time", "Closed time"]),
        (Field::DueAt, &["Due by Time"]),
    ],
    telltales: &["Initial response time", "Time tracked", "Agent interactions", "First response status"],
    empty: &["No Agent", "No Group", "No Product"],
    signs: &[
        &["Ticket ID", "Last update time"],
        &["Due by Time"],
        &["Initial response time", "Ticket ID"],
        &["Agent interactions"],
        &["Ticket ID", "Created time", "Agent", "Group"],
        &["Ticket ID", "Contact ID", "Full name"],
    ],
    ..PLAIN
};

impl Format {
    pub fn is_released(&self) -> bool {
        !self.headers.is_empty()
    }

    pub fn marks_as_custom(&self, header: &str) -> bool {
        between_marks(self.custom_field_marks, header).is_some()
    }
}

fn between_marks<'a>(marks: &[(&str, &str)], header: &'a str) -> Option<&'a str> {
    marks.iter().find_map(|(before, after)| {
        let (start, rest) = header.split_at_checked(before.len())?;
        let (name, end) = rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
        (start.eq_ignore_ascii_case(before) && end.eq_ignore_ascii_case(after)).then_some(name)
    })
}

/// How Jira's link headers start, and whether the link points away from the row's ticket. The first eight are released.
#[rustfmt::skip]
const LINK_DIRECTIONS: &[(&str, bool)] = &[
    ("Outward issue link", true), ("Inward issue link", false),
    ("Outward work item link", true), ("Inward work item link", false),
    ("Enlace de incidencia saliente", true), ("Enlace de incidencia entrante", false),
    ("Enlace a la incidencia externa", true), ("Enlace a la incidencia interna", false),
    ("Lien de ticket sortant", true), ("Lien du ticket entrant", false),
    ("Link de item externo", true), ("Link de item interno", false),
    ("Ausgehende Vorgangsverknüpfung", true), ("Eingehende Vorgangsverknüpfung", false),
    ("Zewnętrzne łącze do zgłoszenia", true), ("Wewnętrzne łącze do zgłoszenia", false),
    ("나가는 방향 이슈 연결", true), ("내부 이슈 링크", false),
];

pub const LINKS: [(Field, LinkKind); 8] = [
    (Field::Parent, LinkKind::Parent),
    (Field::RelatesTo, LinkKind::RelatesTo),
    (Field::Blocks, LinkKind::Blocks),
    (Field::BlockedBy, LinkKind::BlockedBy),
    (Field::Duplicates, LinkKind::Duplicates),
    (Field::DuplicatedBy, LinkKind::DuplicatedBy),
    (Field::Causes, LinkKind::Causes),
    (Field::CausedBy, LinkKind::CausedBy),
];

/// The field for a header such as `Outward issue link (Blocks)`, and whether it says all that the header does.
pub fn jira_link(header: &str, reading: Reading) -> Option<(Field, bool)> {
    static STARTS: LazyLock<Vec<(String, bool)>> =
        LazyLock::new(|| LINK_DIRECTIONS.iter().map(|(start, outward)| (simplified(start), *outward)).collect());
    let (header, starts) = (simplified(header), if reading == Reading::Released { &STARTS[..8] } else { &STARTS[..] });
    let (kind, outward) = starts.iter().find_map(|(start, outward)| Some((header.strip_prefix(start)?, *outward)))?;
    let Some((from, to)) = jira::link_kinds(kind) else { return Some((Field::RelatesTo, false)) };
    LINKS.iter().find(|(_, kind)| *kind == if outward { from } else { to }).map(|(field, _)| (*field, true))
}
